"""The census beside the grid, for every unit of every level."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from censusgrid.census.hierarchy import Tier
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
        _check(tier, np.where(kept, stated, np.nan), summed, "Counts")
        reasons = unit_reason if tier is census.hierarchy.tiers[-1] else [""] * len(tier.ids)
        rows = zip(tier.ids, stated.tolist(), summed.tolist(), kept.tolist(), reasons, strict=True)
        totals += [Total(tier.name, *row) for row in rows]
    for breakdown, group, depth, stated, summed in group_sums(census, per_unit):
        if depth < census.kept_tiers:
            _check(census.hierarchy.tiers[depth], stated, summed, f"'{breakdown}: {group}' counts")
    return totals


def group_sums(
    census: YearCounts, per_unit: Floats
) -> Iterator[tuple[str, str, int, Floats, Floats]]:
    """For each breakdown, group and depth of tier: the members' stated counts, and the grid's."""
    for each in census.breakdowns:
        people = per_unit[:, None] * census.kept_shares(each)
        sums = [sum_by(tier.of_unit, people) for tier in census.hierarchy.tiers]
        for (index, group), depth in product(enumerate(each.groups), range(len(sums))):
            yield each.name, group, depth, each.counts[depth][:, index], sums[depth][:, index]


def _check(tier: Tier, stated: Floats, summed: Floats, subject: str) -> None:
    lost = np.flatnonzero(np.isfinite(stated) & ~(abs(summed - stated) <= TOLERANCE * stated))
    if len(lost):
        cases = listing(f"{tier.ids[at]} ({summed[at]:.10g} for {stated[at]:.10g})" for at in lost)
        raise BrokenPromiseError(f"{subject} of the level '{tier.name}' changed: {cases}.")
