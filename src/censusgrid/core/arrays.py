"""Array types, sums over groups, and samples that stand for their groups."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]


def sum_by(group: Ints, values: NDArray[Any], groups: int = 0) -> Floats:
    """Sums in float64 along the first axis."""
    if values.ndim == 1:
        return np.bincount(group, values, groups).astype(np.float64, copy=False)
    sums = np.zeros((max(groups, int(group.max(initial=-1)) + 1), values.shape[1]))
    for index, column in enumerate(values.T):
        sums[:, index] = np.bincount(group, column, len(sums))
    return sums


def ratio(numerator: NDArray[Any], denominator: NDArray[Any], otherwise: float = 0.0) -> Floats:
    """The quotient where the denominator is positive."""
    shape = np.broadcast_shapes(numerator.shape, denominator.shape)
    result = np.full(shape, otherwise, np.result_type(numerator, denominator, np.float32))
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def block_sum(values: NDArray[Any], factor: int) -> Floats:
    """Sums over squares of `factor` cells in the last two axes."""
    *leading, rows, columns = values.shape
    bands = values.reshape(*leading, rows // factor, factor, columns).sum(-2, dtype=np.float64)
    return bands.reshape(*leading, rows // factor, columns // factor, factor).sum(-1)


def interpolation_matrix(knots: NDArray[Any], points: NDArray[Any]) -> Floats:
    """The matrix that takes values at `knots` to `points`, linearly."""
    return np.stack([np.interp(points, knots, unit) for unit in np.eye(len(knots))], axis=1)


def once_per_run(function: Callable[[Floats], Floats], columns: Floats) -> Floats:
    """One value per column. Empty country repeats a column over and over, and pays for one."""
    fresh = np.ones(columns.shape[1], bool)
    fresh[1:] = (columns[:, 1:] != columns[:, :-1]).any(axis=0)
    return function(columns.compress(fresh, axis=1))[np.cumsum(fresh) - 1]


def systematic(order: Ints, chance: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw at even intervals along `order`. Returns the items and how many each stands for.

    A run of items gets its expected number of draws to within one, so no group is left to luck.
    """
    chance = np.minimum(chance, 1)
    passed = np.floor(np.cumsum(chance[order]) + random.random())
    drawn = order[np.diff(passed, prepend=0) > 0]
    return drawn, 1 / chance[drawn]
