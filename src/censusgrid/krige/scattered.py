"""Ordinary kriging from the centres of zones."""

import numpy as np
from scipy.spatial import KDTree

from censusgrid.core.arrays import Floats, Ints
from censusgrid.krige.variogram import DEFAULT_MODEL, Variogram, variogram_of_pairs

NEIGHBOURS = 32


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
