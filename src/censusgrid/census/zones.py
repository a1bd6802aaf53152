"""Units in their hierarchy, and zones: the groups of units whose count is known."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by


@dataclass(frozen=True)
class Tier:
    name: str
    ids: list[str]
    of_unit: Ints
    """For each finest unit, its index in `ids`."""


@dataclass(frozen=True)
class Hierarchy:
    tiers: list[Tier]
    """From coarse to fine. A "unit" is a member of the last."""
    centres: Floats
    """x and y of each unit."""

    @property
    def units(self) -> int:
        return len(self.tiers[-1].ids)


@dataclass(frozen=True)
class Zones:
    of_unit: Ints
    count: Floats

    def __len__(self) -> int:
        return len(self.count)

    def sums(self, per_unit: Floats | Bools) -> Floats:
        return sum_by(self.of_unit, per_unit, len(self))

    def lacks(self, weight: Floats) -> Bools:
        """Per unit, whether its zone has people to split, but none of `weight` to split them by."""
        to_split = (self.count > 0) & (np.bincount(self.of_unit) > 1)
        return (to_split & (self.sums(weight) == 0))[self.of_unit]

    def spread(self, weight: Floats) -> Floats:
        """The counts per unit, in proportion to `weight` or, in a zone without any, evenly."""
        weight = np.where(self.sums(weight)[self.of_unit] > 0, weight, 1.0)
        return self.count[self.of_unit] * ratio(weight, self.sums(weight)[self.of_unit])

    @cached_property
    def first_units(self) -> Ints:
        return np.unique(self.of_unit, return_index=True)[1]

    def members(self, tier: Tier) -> Ints:
        """Per zone, the member that holds it, or one of those that it spans."""
        return tier.of_unit[self.first_units]

    def determines(self, tier: Tier) -> Bools:
        """Per member, whether it is made of whole zones, so that its count follows from theirs."""
        spanning = self.sums(tier.of_unit != self.members(tier)[self.of_unit]) > 0
        return sum_by(tier.of_unit, spanning[self.of_unit]) == 0

    def merged(self, group_of_zone: Ints) -> "Zones":
        _, group = np.unique(group_of_zone, return_inverse=True)
        return Zones(group[self.of_unit], sum_by(group, self.count))


@dataclass(frozen=True)
class KnownCounts:
    """All that a method may know of one year's counts."""

    training: Zones
    """The finest known counts."""
    control: Zones
    """The counts that the grid keeps: the same, unless `control` names a coarser level."""
    centres: Floats
    """x and y of each unit."""
    hidden: Ints = field(default_factory=lambda: np.empty(0, int))
    """The units whose counts a validation fold hides. No other source of counts may tell them."""

    def zone_centres(self, unit_weight: Floats) -> Floats:
        """Of the training zones."""
        moments = self.training.sums(self.centres * unit_weight[:, None])
        return moments / self.training.sums(unit_weight)[:, None]


@dataclass(frozen=True)
class Breakdown:
    """Groups that add up to the counts."""

    name: str
    groups: list[str]
    counts: list[Floats]
    """Per tier, a row per id and a column per group; NaN where unknown."""
    shares: Floats
    """A row per unit: the part of its zone's count that is in each group."""

    @classmethod
    def of(
        cls, name: str, groups: list[str], counts: list[Floats], zones: Zones, people: Floats
    ) -> "Breakdown":
        """`people` has a row per zone."""
        return cls(name, groups, counts, _shares(people)[zones.of_unit])


def _shares(people: Floats) -> Floats:
    return ratio(people, people.sum(axis=1, keepdims=True), otherwise=1 / people.shape[1])


@dataclass(frozen=True)
class YearCounts:
    """One year's census, consistent across its levels."""

    hierarchy: Hierarchy
    counts: list[Floats]
    """Per tier and id; NaN where unknown."""
    kept_tiers: int
    """How many tiers, from the coarsest, the grid must keep."""
    notes: list[str]
    breakdowns: list[Breakdown] = field(default_factory=list)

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

    def known_counts(self) -> KnownCounts:
        training, control = self.zones(len(self.counts)), self.zones(self.kept_tiers)
        return KnownCounts(training, control, self.hierarchy.centres)

    def kept_shares(self, breakdown: Breakdown) -> Floats:
        """Per unit, the shares of the zone that the grid keeps, however it splits that zone."""
        training, control = self.zones(len(self.counts)), self.zones(self.kept_tiers)
        people = training.spread(np.ones(self.hierarchy.units))[:, None] * breakdown.shares
        return _shares(control.sums(people))[control.of_unit]
