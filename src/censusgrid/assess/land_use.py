"""The arithmetic of SDG indicator 11.3.1."""

from dataclasses import dataclass

import numpy as np

from censusgrid.config.sdg import Sdg
from censusgrid.core.arrays import Bools, Floats, ratio

BANDS = ["ratio", "class", "lcr", "pgr", "undefined"]
CLASSES = ["ratio ≤ -1", "ratio in (-1, 0]", "ratio in (0, 1]", "ratio in (1, 2]", "ratio > 2"]
REASONS = [
    "outside the study area in one year",
    "no built-up land in one year or both",
    "uninhabited in one year or both",
    "population unchanged",
]

# Counts and shares are stored as float32. Its rounding must not decide a class or a sign.
_UNCHANGED = 1e-6
_EDGES = np.array([-1, 0, 1, 2]) + 1e-5 * np.array([1, 0, 1, 2])
_SQUARE_METRE = 1e-6


@dataclass(frozen=True)
class Indicator:
    settings: Sdg
    period: tuple[int, int]
    built_period: tuple[int, int]
    kinds: tuple[str, str] = ("census", "census")
    """Whether the counts of each year are a census's, or estimated."""

    def of(self, sums: Floats) -> Floats:
        """`BANDS` from km² of land, km² built at the start and the end, and the two counts."""
        area, built, counts = sums[0], sums[1:3], sums[3:5]
        is_built = built.min(axis=0) >= _SQUARE_METRE
        is_inhabited = counts.min(axis=0) >= self.settings.min_count * (1 - _UNCHANGED)
        land = _log_growth(built, is_built)
        land = np.expm1(land) if self.settings.land_rate == "linear" else land
        lcr = land / np.ptp(self.built_period)
        pgr = _log_growth(counts, is_inhabited) / np.ptp(self.period)
        reason = np.select([area <= 0, ~is_built, ~is_inhabited, pgr == 0], [1, 2, 3, 4])
        # Adding 0 takes the sign off a zero.
        quotient = lcr / np.where(reason > 0, np.nan, pgr) + 0.0
        rank = np.where(reason > 0, np.nan, np.searchsorted(_EDGES, quotient) + 1)
        return np.stack([quotient, rank, lcr, pgr, reason])


def tally(bands: Floats) -> Floats:
    """How many fall in each of `CLASSES`, and then under each of `REASONS`."""
    rank, reason = bands[BANDS.index("class")], bands[BANDS.index("undefined")]
    outcome = np.where(reason > 0, len(CLASSES) + reason, rank).astype(int) - 1
    return np.bincount(outcome, minlength=len(CLASSES) + len(REASONS)).astype(float)


def _log_growth(pair: Floats, defined: Bools) -> Floats:
    growth = np.log(np.where(defined, ratio(pair[1], pair[0]), np.nan))
    return np.where(abs(growth) < _UNCHANGED, 0, growth)
