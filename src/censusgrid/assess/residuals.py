"""What a model leaves for correction to do: each zone's count against its prediction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.assess.moran import GlobalMoran, LocalMoran, global_moran, local_moran
from censusgrid.census.pieces import Land
from censusgrid.census.zones import YearCounts, Zones
from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.patches import nearest_others
from censusgrid.core.store import Windowed
from censusgrid.fit.registry import METHODS
from censusgrid.fit.weights import unit_trend

NEIGHBOURS = 8
_MIN_ZONES = 4
# Of the densities. Less than this is what float32 leaves of an exact fit, and has no pattern.
_ROUNDING = 1e-5


def count_scale(method: str, count: float, trend: Windowed) -> float:
    """Takes a density to counts per km². A relative one is scaled to add up to `count`."""
    if METHODS[method].absolute or METHODS[method].stepwise:
        return 1.0
    return float(ratio(np.array(count), unit_trend(trend).sum(), otherwise=1))


@dataclass(frozen=True)
class Places:
    """The training zones that have habitable land, and so a density."""

    zones: Zones
    chosen: Ints
    names: list[tuple[str, str, bool]]
    """Level, id, and whether the zone is only what its known parts leave of that unit."""
    habitable: Floats
    neighbours: Ints

    @classmethod
    def of(cls, land: Land, census: YearCounts) -> Self:
        knowledge = census.knowledge()
        zones = knowledge.training
        habitable = zones.sums(land.unit_habitable)
        chosen = np.flatnonzero(habitable > 0)
        # With all the others as neighbours, I would be the same for any values.
        number = min(NEIGHBOURS, max(len(chosen) - 1, 0) // 2)
        neighbours = nearest_others(knowledge.zone_centres(land.unit_area)[chosen], number)
        names = _names(census, zones)
        return cls(
            zones, chosen, [names[zone] for zone in chosen.tolist()], habitable[chosen], neighbours
        )

    @property
    def count(self) -> Floats:
        return self.zones.count[self.chosen]


@dataclass(frozen=True)
class Residuals:
    places: Places
    predicted: Floats
    """Counts, before kriging, clipping and correction."""

    @classmethod
    def of(cls, method: str, places: Places, trend: Windowed) -> Self:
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


def _names(census: YearCounts, zones: Zones) -> dict[int, tuple[str, str, bool]]:
    """A zone belongs to the finest known member around any of its units."""
    _, units, sizes = np.unique(zones.of_unit, return_index=True, return_counts=True)
    names = {}
    for tier, known in zip(census.hierarchy.tiers, census.counts, strict=True):
        member = tier.of_unit[units]
        partial = (sizes < np.bincount(tier.of_unit)[member]).tolist()
        for zone in np.flatnonzero(np.isfinite(known[member])).tolist():
            names[zone] = tier.name, tier.ids[member[zone]], partial[zone]
    return names
