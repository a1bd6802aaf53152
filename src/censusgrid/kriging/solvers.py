"""Ordinary kriging: from the centres of zones, and from a grid to one nested in it."""

import numpy as np
from scipy.spatial import KDTree

from censusgrid.core.arrays import Bools, Floats, Ints
from censusgrid.kriging.variogram import DEFAULT_MODEL, Variogram, variogram_of_pairs

NEIGHBOURS = 32
REACH = 3
_AROUND = range(-REACH, REACH + 1)
STENCIL = np.array([(r, c) for r in _AROUND for c in _AROUND if r * r + c * c <= 10])


class ScatteredKriging:
    """Targets that share an anchor share its nearest points, and so one system.

    PyKrige solves one per target, which is far too slow for millions of cells.
    """

    def __init__(
        self, points: Floats, values: Floats, variogram: Variogram | str = DEFAULT_MODEL
    ) -> None:
        """Given only the name of a model, it fits the variogram to the values."""
        self._points, self._values, self._tree = points, values, KDTree(points)
        self.variogram = self._fitted(variogram) if isinstance(variogram, str) else variogram

    def neighbours(self, anchors: Floats) -> Ints:
        return self._tree.query(anchors, range(1, min(NEIGHBOURS, len(self._points)) + 1))[1]

    def predict(self, anchors: Floats, anchor: Ints, x: Floats, y: Floats) -> Floats:
        """Values at x and y, each from the neighbours of its entry of `anchors`."""
        result = np.empty(len(anchor))
        order = np.argsort(anchor, kind="stable")
        used, starts = np.unique(anchor[order], return_index=True)
        for near, targets in zip(
            self.neighbours(anchors[used]), np.split(order, starts[1:]), strict=False
        ):
            points = self._points[near]
            dual = np.linalg.solve(self.variogram.system(points), np.append(self._values[near], 0))
            for part in np.array_split(targets, len(targets) // 2048 + 1):
                squared = (x[part, None] - points[:, 0]) ** 2 + (y[part, None] - points[:, 1]) ** 2
                result[part] = self.variogram.correlation(np.sqrt(squared)) @ dual[:-1] + dual[-1]
        return result

    def predict_anywhere(self, x: Floats, y: Floats) -> Floats:
        """Each target takes the nearest point as its anchor."""
        return self.predict(self._points, self._tree.query(np.stack([x, y], axis=1))[1], x, y)

    def _fitted(self, model: str) -> Variogram:
        near = self.neighbours(self._points)[:, 1:]
        distance = np.linalg.norm(self._points[near] - self._points[:, None], axis=-1)
        difference = self._values[near] - self._values[:, None]
        return variogram_of_pairs(distance.ravel(), difference.ravel(), model)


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
