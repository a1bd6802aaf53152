"""Choose the kernel's bandwidth by leave-one-out cross-validation."""

import math
from functools import cache

import numpy as np

from censusgrid.core.patches import nearest_others
from censusgrid.fit.regressions.local import Observations

_MAX_SCORED_ZONES = 3000
# Four halvings of a factor of two leave the bandwidth within 5 % of the best.
_REFINEMENTS = 4


def best_bandwidth(observed: Observations, seed: int = 0) -> float:
    """From half the usual distance between neighbours to twice the width of the study."""
    centres = observed.centres
    widest = max(2 * math.hypot(*np.ptp(centres, axis=0)), 1)
    if len(observed) < 3:
        return widest
    spacing = np.median(np.hypot(*(centres - centres[nearest_others(centres, 1)[:, 0]]).T))
    octaves = math.floor(math.log2(widest / max(spacing / 2, 1)))
    zones = np.random.default_rng(seed).permutation(len(observed))[:_MAX_SCORED_ZONES]

    @cache
    def error(halvings: float) -> float:
        inside = 0 <= halvings <= octaves
        return observed.left_out_error(widest / 2**halvings, zones) if inside else math.inf

    # The error can have several minima, so the whole range is scanned first.
    best: float = min(range(octaves + 1), key=error)
    for step in 0.5 ** np.arange(1, _REFINEMENTS + 1):
        best = min(best, best - step, best + step, key=error)
    return float(widest / 2**best)
