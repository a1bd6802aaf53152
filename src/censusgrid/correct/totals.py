"""The census beside the grid, for every unit of every level."""

from dataclasses import dataclass

import numpy as np

from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, sum_by
from censusgrid.errors import BrokenPromiseError, listing

TOLERANCE = 1e-6


@dataclass(frozen=True)
class Total:
    level: str
    id: str
    census: float
    grid: float
    kept: bool
    """Whether the grid is held to this count."""
    spread_by_area: str
    """Why the method's density was not used, if it was not."""


def checked_totals(census: YearCounts, per_unit: Floats, unit_reason: np.ndarray) -> list[Total]:
    totals = []
    for depth, (tier, stated) in enumerate(zip(census.hierarchy.tiers, census.counts, strict=True)):
        summed = sum_by(tier.of_unit, per_unit, len(tier.ids))
        kept = np.isfinite(stated) & (depth < census.kept_tiers)
        if len(lost := np.flatnonzero(kept & ~(abs(summed - stated) <= TOLERANCE * stated))):
            cases = (f"{tier.ids[at]} ({summed[at]:.10g} for {stated[at]:.10g})" for at in lost)
            raise BrokenPromiseError(
                f"Counts of the level '{tier.name}' changed: {listing(cases)}."
            )
        reasons = unit_reason if tier is census.hierarchy.tiers[-1] else [""] * len(tier.ids)
        rows = zip(tier.ids, stated.tolist(), summed.tolist(), kept.tolist(), reasons, strict=True)
        totals += [Total(tier.name, *row) for row in rows]
    return totals
