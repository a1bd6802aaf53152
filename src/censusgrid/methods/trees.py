"""Regression trees as flat arrays.

They predict five times faster than scikit-learn's, and load without importing it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, once_per_run
from censusgrid.core.compiling import compiled

_BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class Trees:
    roots: Ints
    feature: Ints
    """Negative in a leaf."""
    threshold: Floats
    children: Ints
    value: Floats

    @classmethod
    def from_estimators(cls, estimators: Sequence[Any]) -> Self:
        trees = [estimator.tree_ for estimator in estimators]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> Any:
            return np.concatenate([getattr(tree, name).ravel() for tree in trees])

        children = np.stack([joined("children_left"), joined("children_right")], axis=1)
        children += np.repeat(roots, sizes)[:, None]
        return cls(roots, joined("feature"), joined("threshold"), children, joined("value"))

    def predict(self, rows: Floats, trees: slice = slice(None)) -> Floats:
        """The mean over the trees."""
        roots, nodes = self.roots[trees], (self.feature, self.threshold, self.children, self.value)
        columns = np.ascontiguousarray(rows.T, np.float32)
        return once_per_run(lambda each: _sum(each, roots, *nodes), columns) / len(roots)


@dataclass(frozen=True)
class BaggedTrees:
    trees: Trees
    split_size: int
    oob_r2: float

    def predict(self, rows: Floats) -> Floats:
        return self.trees.predict(rows)


@compiled
def _sum(
    columns: Floats, roots: Ints, feature: Ints, threshold: Floats, children: Ints, value: Floats
) -> Floats:
    """Each node splits its list of rows in two, in a loop that has no branch to mispredict."""
    total = columns.shape[1]
    sums = np.zeros(total)
    lists = np.empty((2, min(total, _BLOCK_ROWS)), np.uint32)
    one = np.uint64(1)
    for first in range(0, total, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, total - first)
        for root in roots:
            for place in range(size):
                lists[0, place] = first + place
            pending = [(root, 0, size, 0)]
            while pending:
                node, start, stop, side = pending.pop()
                source, target = lists[side], lists[1 - side]
                if feature[node] < 0:
                    for place in range(np.uint64(start), np.uint64(stop)):
                        sums[source[place]] += value[node]
                    continue
                column, limit = columns[feature[node]], threshold[node]
                left, right = np.uint64(start), np.uint64(stop - 1)
                for place in range(np.uint64(start), np.uint64(stop)):
                    row = source[place]
                    target[left] = target[right] = row
                    above = np.uint64(column[row] > limit)
                    left, right = left + one - above, right - above
                middle = int(np.int64(left))
                if middle > start:
                    pending.append((children[node, 0], start, middle, 1 - side))
                if middle < stop:
                    pending.append((children[node, 1], middle, stop, 1 - side))
    return sums
