"""`gwr`: geographically weighted regression."""

from censusgrid.fit.regressions.fitting import Regression

REGRESSION = Regression(lambda observed, bandwidth, _: observed.weighted(bandwidth))
fit = REGRESSION.fit
