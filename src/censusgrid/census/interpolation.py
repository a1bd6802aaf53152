"""The counts of a year without a census, on the straight line through two censuses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from censusgrid.census.zones import Breakdown, YearCounts, Zones
from censusgrid.core.arrays import Bools, Floats, ratio, sum_by
from censusgrid.errors import listing

_ROUNDS = 200


@dataclass(frozen=True)
class OnUnits:
    """One census's people on the units of the year to be estimated."""

    people: Floats
    groups: Mapping[str, Floats]
    """By breakdown, a row per unit and a column per group."""
    known: list[Bools]
    """Per tier, the members of which this census knows enough for the estimate to state them."""
    notes: list[str]

    @classmethod
    def of(cls, census: YearCounts, people: Floats) -> "OnUnits":
        groups = {each.name: people[:, None] * each.shares for each in census.breakdowns}
        return cls(people, groups, [np.isfinite(each) for each in census.counts], [])


def interpolate(
    base_weight: float,
    origin: str,
    base: YearCounts,
    other: YearCounts,
    carried: OnUnits | None = None,
) -> YearCounts:
    """`carried` is the `other` census on the units of `base`, if it has different ones.

    The `other` census weighs the rest of 1. `origin` becomes the first note.
    """
    tiers, zones = base.hierarchy.tiers, base.zones(len(base.counts))
    other_zones = other.zones(len(other.counts))
    there = carried or OnUnits.of(other, _split_alike(other_zones, zones))
    here = OnUnits.of(base, zones.spread(there.people))
    # A zone whose units are all empty in the other census has nothing to be split by.
    blind = zones.lacks(there.people)
    if not carried:
        blind |= other_zones.lacks(here.people)

    def on_line(at_base: Floats, at_other: Floats) -> Floats:
        return at_other + base_weight * (at_base - at_other)

    trend = on_line(here.people, there.people)
    people, counts = trend.clip(0), []
    for tier, known_here, known_there in zip(tiers, here.known, there.known, strict=True):
        sure = zones.determines(tier) & (True if carried else other_zones.determines(tier))
        stated = (known_here | known_there) & (sure | (sum_by(tier.of_unit, blind) == 0))
        counts.append(np.where(stated, sum_by(tier.of_unit, people), np.nan))

    notes = [origin, *there.notes]
    if len(emptied := np.flatnonzero(trend < 0)):
        ids = listing((tiers[-1].ids[index] for index in emptied), 5)
        notes.append(f"stopped the trend at zero in {tiers[-1].name} {ids}")
    if lone := sorted(here.groups.keys() ^ {each.name for each in other.breakdowns}):
        notes.append(f"has no bands by {listing(lone)}, which only one of the two censuses has")

    census, breakdowns = YearCounts(base.hierarchy, counts, base.kept_tiers, notes), []
    for each in base.breakdowns:
        if each.name in there.groups:
            groups = on_line(here.groups[each.name], there.groups[each.name]).clip(0)
            breakdowns.append(_breakdown(census, each, people, groups))
    return replace(census, breakdowns=breakdowns)


def _split_alike(zones: Zones, others: Zones) -> Floats:
    """Counts per unit. A zone is split as the other census splits it, and the other way round."""
    people = zones.spread(np.ones(len(zones.of_unit)))
    for _ in range(_ROUNDS):
        people, before = zones.spread(others.spread(people)), people
        if np.allclose(people, before, rtol=1e-12, atol=0):
            break
    return people


def _breakdown(census: YearCounts, like: Breakdown, people: Floats, groups: Floats) -> Breakdown:
    # Groups that stopped at zero leave the others too large for the total.
    groups = groups * ratio(people, groups.sum(axis=1))[:, None]
    counts = [
        np.where(np.isnan(totals)[:, None], np.nan, sum_by(tier.of_unit, groups))
        for tier, totals in zip(census.hierarchy.tiers, census.counts, strict=True)
    ]
    zones = census.zones(len(counts))
    return Breakdown.of(like.name, like.groups, counts, zones, zones.sums(groups))
