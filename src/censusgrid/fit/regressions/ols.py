"""`ols`: one least-squares plane for the whole study."""

from censusgrid.fit.regressions.fitting import Regression

REGRESSION = Regression()
fit = REGRESSION.fit
