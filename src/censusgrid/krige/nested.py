"""Ordinary kriging from a grid to one nested in it.

All children of a cell use its 37 nearest cells, so one set of weights per place inside the parent
serves the whole interior. Where neighbours are missing, kriging from the rest equals kriging from
all 37 with the missing ones replaced by their own kriged values: a system only as large as the gap.
"""

import numpy as np

from censusgrid.core.arrays import Bools, Floats
from censusgrid.krige.variogram import Variogram

REACH = 3
_AROUND = range(-REACH, REACH + 1)
STENCIL = np.array([(r, c) for r in _AROUND for c in _AROUND if r * r + c * c <= 10])


def krige_nested(residuals: Floats, factor: int, cell_size: float, variogram: Variogram) -> Floats:
    """`residuals` has a halo of `REACH` cells, and NaN in cells whose children get 0."""
    rows, columns = (length - 2 * REACH for length in residuals.shape)
    row, column = np.nonzero(np.isfinite(residuals[REACH:-REACH, REACH:-REACH]))
    width = residuals.shape[1]
    centre = (row + REACH) * width + column + REACH
    values = residuals.astype(np.float64).ravel()[centre[:, None] + STENCIL @ (width, 1)]

    points = STENCIL * float(cell_size)
    inverse = np.linalg.inv(variogram.system(points))[: len(STENCIL)]
    _complete(values, np.isnan(values), inverse[:, :-1])
    inside = ((np.arange(factor) + 0.5) / factor - 0.5) * cell_size
    distance = np.hypot(
        points[:, 0, None, None] - inside[:, None], points[:, 1, None, None] - inside
    ).reshape(len(STENCIL), -1)
    weights = inverse @ np.vstack([variogram.correlation(distance), np.ones(factor**2)])

    children = np.zeros((rows, factor, columns, factor))
    children[row, :, column, :] = (values @ weights).reshape(-1, factor, factor)
    return children.reshape(rows * factor, columns * factor)


def _complete(values: Floats, missing: Bools, precision: Floats) -> None:
    """Give missing neighbours the values at which they have no say."""
    values[missing] = 0
    gaps = missing.sum(axis=1)
    for size in np.unique(gaps[gaps > 0]):
        cells = np.flatnonzero(gaps == size)
        absent = np.nonzero(missing[cells])[1].reshape(-1, size)
        pull = np.take_along_axis(values[cells] @ precision, absent, axis=1)
        block = precision[absent[:, :, None], absent[:, None, :]]
        values[cells[:, None], absent] = np.linalg.solve(block, -pull[..., None])[..., 0]
