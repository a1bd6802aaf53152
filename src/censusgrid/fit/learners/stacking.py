"""Combine learners by linear regression on their out-of-fold estimates."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LinearRegression

from censusgrid.core.arrays import Floats
from censusgrid.fit.learners.crossing import Crossed
from censusgrid.fit.learners.model import Stacked, log_limits
from censusgrid.fit.stepwise.model import Plane, Regression


def stacked(
    learners: Sequence[Crossed], rows: Floats, target: Floats, negative_weights: bool
) -> tuple[Crossed, Plane]:
    """The weights that score a fold are found without it too."""
    estimates = np.column_stack([each.out_of_fold(rows) for each in learners])
    fold = learners[0].fold

    def combine(regressions: Sequence[Regression], out: int | None) -> Stacked:
        shown = target[fold != out]
        found = LinearRegression(positive=not negative_weights).fit(estimates[fold != out], shown)
        return Stacked(regressions, Plane(float(found.intercept_), found.coef_), log_limits(shown))

    whole = combine([each.whole for each in learners], None)
    by_fold = zip(*(each.by_fold for each in learners), strict=True)
    return Crossed(
        whole, [combine(each, out) for out, each in enumerate(by_fold)], fold
    ), whole.plane
