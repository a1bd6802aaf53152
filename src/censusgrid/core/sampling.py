"""Samples that stand for their groups."""

import numpy as np

from censusgrid.core.arrays import Floats, Ints


def systematic(order: Ints, chance: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw at even intervals along `order`. Returns the items and how many each stands for.

    A run of items gets its expected number of draws to within one, so no group is left to luck.
    """
    chance = np.minimum(chance, 1)
    passed = np.floor(np.cumsum(chance[order]) + random.random())
    drawn = order[np.diff(passed, prepend=0) > 0]
    return drawn, 1 / chance[drawn]
