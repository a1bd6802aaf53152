"""The census beside the grid, for every unit, level and group."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from censusgrid.census.pieces import Pieces
from censusgrid.census.zones import Tier, YearCounts
from censusgrid.core.arrays import Floats, sum_by
from censusgrid.errors import BrokenPromiseError, listing
from censusgrid.io.csv_files import Table

TOLERANCE = 1e-6
# So many are in memory for one window, however many groups there are.
_AT_ONCE = 8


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


@dataclass(frozen=True)
class Band:
    number: int
    breakdown: str = ""
    group: str = ""
    shares: Floats | None = None
    """The group's part of each unit's count."""

    def people(self, pieces: Pieces, total: Floats) -> Floats:
        return total if self.shares is None else total * self.shares[pieces.unit]


def bands_of(census: YearCounts) -> list[Band]:
    bands = [Band(1)]
    for each in census.breakdowns:
        columns = np.ascontiguousarray(census.kept_shares(each).T)
        for group, shares in zip(each.groups, columns, strict=True):
            bands.append(Band(len(bands) + 1, each.name, group, shares))
    return bands


def batches(bands: list[Band]) -> Iterator[list[Band]]:
    return (bands[start : start + _AT_ONCE] for start in range(0, len(bands), _AT_ONCE))


def groups(method: str, years: Iterable[tuple[int, YearCounts, list[Total]]]) -> Table:
    yield ["method", "year", "breakdown", "group", "level", "id", "census", "grid", "kept"]
    for year, census, totals in years:
        per_unit = np.array([total.grid for total in totals[-census.hierarchy.units :]])
        for breakdown, group, depth, stated, summed in group_sums(census, per_unit):
            tier = census.hierarchy.tiers[depth]
            for member, count, grid in zip(tier.ids, stated.tolist(), summed.tolist(), strict=True):
                kept = depth < census.kept_tiers and not math.isnan(count)
                yield [method, year, breakdown, group, tier.name, member, count, grid, kept]
