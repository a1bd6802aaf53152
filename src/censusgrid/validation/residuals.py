"""What a model leaves for correction to do, and by Moran's I how much that clusters."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import compress
from typing import Self

import numpy as np

from censusgrid.allocate import unit_trend
from censusgrid.census.pieces import Partition
from censusgrid.census.zones import YearCounts, Zones
from censusgrid.config.methods import METHODS
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.neighbours import nearest_others
from censusgrid.core.scores import Errors
from censusgrid.core.store import Windowed
from censusgrid.io.csv_files import Table, rounded

NEIGHBOURS = 8
_MIN_ZONES = 4
# Of the densities. Less than this is what float32 leaves of an exact fit, and has no pattern.
_ROUNDING = 1e-5
_PERMUTATIONS = 9999
_SIGNIFICANT = 0.05
# Neighbours drawn in another order give the same sum but for rounding.
_TIE = 1e-9
ZoneId = tuple[str, str, bool]
"""Level, id, and whether the zone is only what its known parts leave of that unit."""


def count_scale(method: str, count: float, trend: Windowed) -> float:
    """Takes a density to counts per km². A relative one is scaled to add up to `count`."""
    if METHODS[method].absolute or METHODS[method].stepwise:
        return 1.0
    return float(ratio(np.array(count), unit_trend(trend).sum(), otherwise=1))


@dataclass(frozen=True)
class HabitableZones:
    """The training zones that have habitable land, and so a density."""

    zones: Zones
    chosen: Ints
    ids: list[ZoneId]
    habitable: Floats
    neighbours: Ints

    @classmethod
    def of(cls, partition: Partition, census: YearCounts) -> Self:
        known_counts = census.known_counts()
        zones = known_counts.training
        habitable = zones.sums(partition.unit_habitable)
        chosen = np.flatnonzero(habitable > 0)
        # With all the others as neighbours, I would be the same for any values.
        number = min(NEIGHBOURS, max(len(chosen) - 1, 0) // 2)
        neighbours = nearest_others(known_counts.zone_centres(partition.unit_area)[chosen], number)
        ids = list(compress(zone_ids(census, zones), habitable > 0))
        return cls(zones, chosen, ids, habitable[chosen], neighbours)

    @property
    def count(self) -> Floats:
        return self.zones.count[self.chosen]


@dataclass(frozen=True)
class GlobalMoran:
    i: float = math.nan
    expected: float = math.nan
    z: float = math.nan
    p: float = math.nan
    """Two-sided, from the mean and variance of I over all ways to shuffle the values."""


@dataclass(frozen=True)
class LocalMoran:
    i: Floats
    p: Floats
    """Two-sided, from random draws of neighbours among the other values."""
    cluster: list[str]
    """As in `HL` for a high value among low ones; empty unless significant."""


@dataclass(frozen=True)
class Residuals:
    places: HabitableZones
    predicted: Floats
    """Counts, before kriging, clipping and correction."""

    @classmethod
    def of(cls, method: str, places: HabitableZones, trend: Windowed) -> Self:
        sums = places.zones.sums(unit_trend(trend))[places.chosen]
        return cls(places, sums * count_scale(method, places.count.sum(), trend))

    @property
    def densities(self) -> tuple[Floats, Floats]:
        """Predicted and true, per habitable km²."""
        return self.predicted / self.places.habitable, self.places.count / self.places.habitable

    @property
    def values(self) -> Floats:
        predicted, true = self.densities
        return true - predicted

    def moran(self, seed: int) -> tuple[GlobalMoran, LocalMoran]:
        """Undefined for too few zones, and for a model that meets every count."""
        values, neighbours = self.values, self.places.neighbours
        if len(values) < _MIN_ZONES or values.std() <= _ROUNDING * self.densities[1].mean():
            unknown = np.full(len(values), np.nan)
            return GlobalMoran(), LocalMoran(unknown, unknown, [""] * len(values))
        return global_moran(values, neighbours), local_moran(values, neighbours, seed)


def zone_ids(census: YearCounts, zones: Zones) -> list[ZoneId]:
    """A zone is the finest known member around its units, or what is left of it."""
    ids, sizes = {}, np.bincount(zones.of_unit)
    for tier, known in zip(census.hierarchy.tiers, census.counts, strict=True):
        member = zones.members(tier)
        partial = (sizes < np.bincount(tier.of_unit)[member]).tolist()
        for zone in np.flatnonzero(np.isfinite(known[member])).tolist():
            ids[zone] = tier.name, tier.ids[member[zone]], partial[zone]
    return [ids[zone] for zone in range(len(zones))]


def global_moran(values: Floats, neighbours: Ints) -> GlobalMoran:
    """With the moments of Cliff and Ord (1981) under randomisation. Needs four values."""
    (n, k), scores = neighbours.shape, _standardised(values)
    i, expected = float(np.mean(scores * scores[neighbours].mean(axis=1))), -1 / (n - 1)
    mutual = np.count_nonzero(neighbours[neighbours] == np.arange(n)[:, None, None])
    s1 = (n * k + mutual) / k**2
    s2 = np.sum((1 + np.bincount(neighbours.ravel(), minlength=n) / k) ** 2)
    square = n * ((n**2 - 3 * n + 3) * s1 - n * s2 + 3 * n**2)
    square -= np.mean(scores**4) * ((n**2 - n) * s1 - 2 * n * s2 + 6 * n**2)
    variance = square / float((n - 1) * (n - 2) * (n - 3) * n**2) - expected**2
    z = (i - expected) / math.sqrt(variance) if variance > _TIE / n else math.nan
    return GlobalMoran(i, expected, z, math.erfc(abs(z) / math.sqrt(2)))


def local_moran(values: Floats, neighbours: Ints, seed: int) -> LocalMoran:
    """As Anselin (1995) defines it, with the sample variance."""
    (n, k), scores = neighbours.shape, _standardised(values)
    around = scores[neighbours].sum(axis=1)
    drawn = _distinct_draws(np.random.default_rng(seed), n - 1, k)
    rarer = np.minimum(*(_at_most(sign * scores, drawn, sign * around + _TIE) for sign in (1, -1)))
    p = np.minimum(2 * (rarer + 1) / (_PERMUTATIONS + 1), 1)
    quadrant = np.array(["LL", "LH", "HL", "HH"])[2 * (scores > 0) + (around > 0)]
    cluster = np.where(p < _SIGNIFICANT, quadrant, "").tolist()
    return LocalMoran(scores * around / k * (n - 1) / n, p, cluster)


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()


def _distinct_draws(random: np.random.Generator, among: int, number: int) -> Ints:
    """Floyd's algorithm, for all permutations at once."""
    drawn = np.empty((_PERMUTATIONS, number), np.intp)
    for column, last in enumerate(range(among - number, among)):
        pick = random.integers(last + 1, size=_PERMUTATIONS)
        drawn[:, column] = np.where((drawn[:, :column] == pick[:, None]).any(axis=1), last, pick)
    return drawn


def _at_most(scores: Floats, drawn: Ints, limits: Floats) -> Floats:
    """Per place, how many draws add up to no more than its limit.

    All places share the draws, which leave out the last. That one stands in for a place in the few
    draws that hold the place itself, so only those need a second look.
    """
    sums = scores[drawn].sum(axis=1, keepdims=True)
    swapped = sums - scores[drawn] + scores[-1]
    change = (swapped <= limits[drawn]).astype(float) - (sums <= limits[drawn])
    shared = np.searchsorted(np.sort(sums.ravel()), limits, side="right")
    return shared + sum_by(drawn.ravel(), change.ravel(), len(scores))


ByModel = Mapping[tuple[str, int], tuple[Residuals, GlobalMoran, LocalMoran]]
"""By method and year."""


def moran(by_model: ByModel) -> Table:
    yield ["method", "year", "n", "rmse", "r2", "neighbours", "moran_i", "expected_i", "z", "p"]
    for labels, (each, overall, _) in by_model.items():
        errors = Errors().add(*each.densities).measures()
        figures = [errors["n"], errors["rmse"], errors["r2"], each.places.neighbours.shape[1]]
        yield [*labels, *map(rounded, [*figures, *astuple(overall)])]


def residuals(by_model: ByModel) -> Table:
    figures = ["habitable_km2", "predicted", "residual", "local_i", "p"]
    yield ["method", "year", "level", "id", "remainder", "census", *figures, "cluster"]
    for labels, (each, _, local) in by_model.items():
        places = each.places
        columns = np.column_stack([places.habitable, each.predicted, each.values, local.i, local.p])
        for name, count, row, cluster in zip(
            places.ids, places.count.tolist(), columns.tolist(), local.cluster, strict=True
        ):
            yield [*labels, *name, count, *map(rounded, row), cluster]
