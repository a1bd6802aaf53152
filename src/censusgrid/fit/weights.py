"""From a density to the weight by which a piece shares in a count."""

import numpy as np

from censusgrid.census.pieces import Pieces
from censusgrid.core.arrays import Arrays, Floats
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.errors import BrokenPromiseError


def weights_of(density: Floats, pieces: Pieces) -> Floats:
    return density.clip(0) * pieces.habitable


def with_unit_weights(arrays: Arrays, pieces: Pieces) -> Arrays:
    """Add the window's share of `unit_weights` to arrays that hold a `density`."""
    if not np.isfinite(arrays["density"]).all():
        raise BrokenPromiseError("A method returned a density that is not finite.")
    return {**arrays, **subtotals("weights", pieces.unit, weights_of(arrays["density"], pieces))}


def unit_weights(densities: Windowed) -> Floats:
    """Summed over all tiles."""
    return gather(densities.values(), "weights", 0)
