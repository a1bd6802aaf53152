"""`nngwr`: geographically weighted regression with no negative coefficient."""

from censusgrid.fit.regressions.fitting import Regression

REGRESSION = Regression(
    lambda observed, bandwidth, _: observed.non_negative(bandwidth), non_negative=True
)
fit = REGRESSION.fit
