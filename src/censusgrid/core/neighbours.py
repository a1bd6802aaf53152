"""Distances between two sets of points, a few neighbours at a time, never all with all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats, Ints

# So many distances stay in a core's cache.
_PAIRS = 2**15
_MIN_TARGETS = 128


@dataclass(frozen=True)
class Patch:
    """Targets that lie close together, and all the sources that may matter to them."""

    targets: Ints
    sources: Ints
    """Ascending."""

    def squared_distances(self, targets: Floats, sources: Floats) -> Floats:
        """One row per target."""
        ours, theirs = targets[self.targets].T.copy(), sources[self.sources].T.copy()
        across, down = map(np.subtract.outer, ours, theirs)
        across *= across
        down *= down
        across += down
        return across


def patches(
    targets: Floats, sources: Floats, nearest: int, reach: Callable[[float], float] = float
) -> Iterator[Patch]:
    """Each target once, with at least the sources within `reach(distance)` of it.

    That distance is the one to its `nearest`-th source. `reach` must not fall as it grows.
    """
    rank = min(nearest, len(sources)) - 1
    pending = [(np.arange(len(targets)), targets.T.copy(), np.arange(len(sources)))]
    while pending and len(targets):
        chosen, places, near = pending.pop()
        low, high = places.min(axis=1), places.max(axis=1)
        radius = np.hypot(*(high - low)) / 2
        distance = np.hypot(*(sources[near] - (low + high) / 2).T)
        near = near[distance <= reach(np.partition(distance, rank)[rank] + radius) + radius]
        axis = np.argmax(high - low)
        lower = places[axis] < (low[axis] + high[axis]) / 2
        if len(chosen) * len(near) <= _PAIRS or len(chosen) <= _MIN_TARGETS or not lower.any():
            yield Patch(chosen, near)
        else:
            pending += [(chosen[half], places.compress(half, 1), near) for half in (lower, ~lower)]


def nearest_others(points: Floats, number: int) -> Ints:
    """Per point, the `number` nearest of the others. Ties go to the earlier."""
    result = np.empty((len(points), number), np.intp)
    for patch in patches(points, points, number + 1):
        squared = patch.squared_distances(points, points)
        squared[patch.targets[:, None] == patch.sources] = np.inf
        result[patch.targets] = patch.sources[np.argsort(squared, kind="stable")[:, :number]]
    return result
