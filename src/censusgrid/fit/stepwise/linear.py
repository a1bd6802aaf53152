"""`mlr` and `mlrk`: multiple linear regression at each step."""

import numpy as np

from censusgrid.core.arrays import Floats, ratio
from censusgrid.fit.stepwise.model import Plane
from censusgrid.fit.stepwise.step import fit_step
from censusgrid.fit.task import Fit, Task


def fit(task: Task) -> Fit:
    return fit_step(task, lambda *_: (least_squares, {}))


def least_squares(rows: Floats, target: Floats) -> Plane:
    rows = rows.astype(np.float64)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    # Class shares add up to 1 within float32's precision, which the cut-off treats as collinear.
    slopes = np.linalg.lstsq(ratio(rows - mean, deviation), target - target.mean(), rcond=1e-5)[0]
    slopes = ratio(slopes, deviation)
    return Plane(float(target.mean() - mean @ slopes), slopes)
