"""`anngwr`: `nngwr` that first narrows the kernel wherever a coefficient would be negative."""

from censusgrid.fit.regressions.fitting import Regression

REGRESSION = Regression(
    lambda observed, bandwidth, settings: observed.non_negative(bandwidth, settings.max_shrink),
    non_negative=True,
)
fit = REGRESSION.fit
