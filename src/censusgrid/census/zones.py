"""Zones: the groups of units whose count is known, each unit in exactly one."""

from dataclasses import dataclass

import numpy as np

from censusgrid.census.hierarchy import Hierarchy
from censusgrid.core.arrays import Floats, Ints, sum_by


@dataclass(frozen=True)
class Zones:
    of_unit: Ints
    count: Floats

    def __len__(self) -> int:
        return len(self.count)

    def sums(self, per_unit: Floats) -> Floats:
        return sum_by(self.of_unit, per_unit, len(self))

    def merged(self, group_of_zone: Ints) -> "Zones":
        _, group = np.unique(group_of_zone, return_inverse=True)
        return Zones(group[self.of_unit], sum_by(group, self.count))


@dataclass(frozen=True)
class Knowledge:
    """All that a method may know of one year's counts."""

    training: Zones
    """The finest known counts."""
    control: Zones
    """The counts that the grid keeps: the same, unless `control` names a coarser level."""
    centres: Floats
    """x and y of each unit."""

    def zone_centres(self, unit_weight: Floats) -> Floats:
        """Of the training zones."""
        moments = self.training.sums(self.centres * unit_weight[:, None])
        return moments / self.training.sums(unit_weight)[:, None]


@dataclass(frozen=True)
class YearCounts:
    """One year's census, consistent across its levels."""

    hierarchy: Hierarchy
    counts: list[Floats]
    """Per tier and id; NaN where unknown."""
    kept_tiers: int
    """How many tiers, from the coarsest, the grid must keep."""
    notes: list[str]

    def zones(self, tiers: int) -> Zones:
        """A known member is a zone. The rest of a known parent is one too."""
        of_unit = np.full(self.hierarchy.units, -1)
        count = np.empty(0)
        for tier, known in reversed(
            list(zip(self.hierarchy.tiers, self.counts, strict=True))[:tiers]
        ):
            placed = of_unit >= 0
            member_of_zone = np.zeros(len(count), int)
            member_of_zone[of_unit[placed]] = tier.of_unit[placed]
            rest = known - sum_by(member_of_zone, count, len(known))
            joining = ~placed & np.isfinite(known[tier.of_unit])
            members, zone = np.unique(tier.of_unit[joining], return_inverse=True)
            of_unit[joining] = len(count) + zone
            count = np.concatenate([count, rest[members].clip(0)])
        return Zones(of_unit, count)

    def knowledge(self) -> Knowledge:
        training, control = self.zones(len(self.counts)), self.zones(self.kept_tiers)
        return Knowledge(training, control, self.hierarchy.centres)
