"""Exact percentiles of a layer, in memory that does not grow with the study."""

import math
from collections.abc import Iterator

import numpy as np

from censusgrid.core.arrays import Ints
from censusgrid.core.grid import Grid
from censusgrid.covariates.stack import Stack

_HALF = 2**16
_MAGNITUDE = 2**31 - 1


def percentile(stack: Stack, grid: Grid, name: str, percent: float) -> float:
    """The lowest value above the lowest `percent` of the cells.

    One pass counts the upper halves of the values' bits, and a second the lower halves.
    """

    def keys() -> Iterator[Ints]:
        for window in grid.windows:
            values = stack.read(grid.frame(window), [name])
            yield _ordered(values[np.isfinite(values)].view(np.int32)).astype(np.int64) + 2**31

    below = np.cumsum(sum(np.bincount(each // _HALF, minlength=_HALF) for each in keys()))
    rank = min(math.floor(round(below[-1] * percent / 100, 6)), below[-1] - 1)
    upper = int(np.searchsorted(below, rank, side="right"))
    inner = (each[each // _HALF == upper] % _HALF for each in keys())
    within = np.cumsum(sum(np.bincount(each, minlength=_HALF) for each in inner))
    lower = int(np.searchsorted(within, rank - (below[upper] - within[-1]), side="right"))
    return _ordered(np.array([upper * _HALF + lower - 2**31], np.int32)).view(np.float32).item()


def _ordered(bits: Ints) -> Ints:
    """From the bits of floats to integers in the same order, and back."""
    return np.where(bits < 0, bits ^ _MAGNITUDE, bits)
