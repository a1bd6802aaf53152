"""Regression trees as flat arrays.

They predict several times faster than scikit-learn's, and load without importing it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np

from censusgrid.core.arrays import Floats, Ints

_LANES = 16
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Trees:
    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    """The right child follows the left. A leaf is its own left child, and never goes right."""
    value: Floats

    @classmethod
    def from_estimators(cls, estimators: Sequence[Any]) -> Self:
        trees = [estimator.tree_ for estimator in estimators]
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        feature, left = np.zeros((2, roots[-1]), np.uint32)
        threshold, value = np.zeros((2, roots[-1]), np.float32)
        for root, tree in zip(roots, trees, strict=False):
            splits = tree.children_left >= 0
            place = np.full(tree.node_count, root)
            place[tree.children_left[splits]] += 1 + 2 * np.arange(splits.sum())
            place[tree.children_right[splits]] += 2 + 2 * np.arange(splits.sum())
            # Rounding down keeps every float32 on the side where the float64 threshold has it.
            rounded = tree.threshold.astype(np.float32)
            rounded = np.where(rounded > tree.threshold, np.nextafter(rounded, -np.inf), rounded)
            feature[place] = np.where(splits, tree.feature, 0)
            threshold[place] = np.where(splits, rounded, np.inf)
            left[place] = np.where(splits, place[tree.children_left], place)
            value[place] = tree.value.ravel()
        return cls(roots[:-1].astype(np.uint32), feature, threshold, left, value)

    def predict(self, rows: Floats, trees: slice = slice(None)) -> Floats:
        """The mean over the trees."""
        rows, roots = np.ascontiguousarray(rows, np.float32), self.roots[trees]
        return _sum(rows, roots, self.feature, self.threshold, self.left, self.value) / len(roots)


@numba.njit(cache=True, nogil=True)
def _sum(
    rows: Floats, roots: Ints, feature: Ints, threshold: Floats, left: Ints, value: Floats
) -> Floats:
    sums = np.zeros(len(rows))
    nodes = np.zeros(_LANES, np.uint32)
    for block in range(0, len(rows), _BLOCK_ROWS):
        for root in roots:
            # Rows descend side by side without branching, so their memory waits overlap.
            for first in range(block, min(block + _BLOCK_ROWS, len(rows)), _LANES):
                group = rows[first : first + _LANES]
                nodes[:] = root
                moved = True
                while moved:
                    moved = False
                    for lane in range(len(group)):
                        node = nodes[lane]
                        nodes[lane] = left[node] + (group[lane, feature[node]] > threshold[node])
                        moved |= nodes[lane] != node
                for lane in range(len(group)):
                    sums[first + lane] += value[nodes[lane]]
    return sums
