"""Sum one census's mapped people onto the units of another."""

from dataclasses import dataclass

import numpy as np
import shapely

from censusgrid.census.boundaries import SLIVER_SHARE
from censusgrid.census.cutting import cut
from censusgrid.census.interpolation import OnUnits
from censusgrid.census.pieces import Partition
from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import polygonal
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import in_order
from censusgrid.errors import listing


@dataclass(frozen=True)
class CensusOnLand:
    """A census and the ground that it covers."""

    year: int
    census: YearCounts
    polygons: Polygons
    partition: Partition

    def named(self, units: Ints) -> str:
        tier = self.census.hierarchy.tiers[-1]
        return f"{tier.name} {listing((tier.ids[unit] for unit in units), 5)}"


def carry(
    source: CensusOnLand, counts: Windowed, target: CensusOnLand, threads: int = 1
) -> OnUnits:
    """`counts` are those of the source's finest pieces."""
    overlay, old, new = _overlay(source.polygons, target.polygons)
    moved, mapped = _people_in_overlaps(source, counts, target, overlay, (old, new), threads)
    notes = [f"summed the mapped counts of {source.year} onto the units of {target.year}"]

    # Two drawings of one coast differ by slivers, whose people have not left.
    inside = sum_by(old, moved, len(mapped))
    ceded = inside < (1 - SLIVER_SHARE) * mapped
    moved *= np.where(ceded, 1, ratio(mapped, inside))[old]
    if ceded.any():
        notes.append(
            f"left out {(mapped - inside)[ceded].sum():,.0f} of {source.year} outside the units of "
            f"{target.year}, from {source.named(np.flatnonzero(ceded))}"
        )

    # Land that the source did not count was not empty, so it keeps the target's count.
    units = target.census.hierarchy.units
    added = (
        1 - sum_by(new[overlay.unit], shapely.area(overlay.shapes), units) / target.polygons.areas()
    )
    added[added < SLIVER_SHARE] = 0
    zones = target.census.zones(len(target.census.counts))
    held = OnUnits.of(target.census, added * zones.spread(target.partition.unit_habitable))
    if added.any():
        notes.append(
            f"kept the {held.people.sum():,.0f} of {target.year} on land that {source.year} does "
            f"not cover, in {target.named(np.flatnonzero(added))}"
        )

    groups = {
        each.name: held.groups[each.name]
        + sum_by(new, moved[:, None] * source.census.kept_shares(each)[old], units)
        for each in source.census.breakdowns
        if each.name in held.groups
    }
    known = [
        np.full(len(tier.ids), np.isfinite(counted).any())
        for tier, counted in zip(target.census.hierarchy.tiers, source.census.counts, strict=True)
    ]
    return OnUnits(held.people + sum_by(new, moved, units), groups, known, notes)


def _overlay(old: Polygons, new: Polygons) -> tuple[Polygons, Ints, Ints]:
    """The overlaps as units of their own, and the old and new unit of each."""
    first, second = shapely.STRtree(new.shapes).query(old.shapes, "intersects")
    shapes = polygonal(shapely.intersection(old.shapes[first], new.shapes[second]))
    solid = shapely.area(shapes) > 0
    units = np.stack([old.unit[first], new.unit[second]])[:, solid]
    pairs, pair = np.unique(units, axis=1, return_inverse=True)
    return Polygons(shapes[solid], pair), pairs[0], pairs[1]


def _people_in_overlaps(
    source: CensusOnLand,
    counts: Windowed,
    target: CensusOnLand,
    overlay: Polygons,
    units: tuple[Ints, Ints],
    threads: int,
) -> tuple[Floats, Floats]:
    """Per overlap, and per old unit. A border through a piece divides it by habitable area."""
    old, new = units

    def of_window(window: int) -> Arrays:
        pieces, later = source.partition.pieces(window), target.partition.pieces(window)
        people, parts = counts[window]["count"], cut(overlay, pieces.frame)
        here = pieces.find(parts["cell"], old[parts["unit"]])
        there = later.find(parts["cell"], new[parts["unit"]])
        real = (here >= 0) & (there >= 0)
        here, there, share = here[real], there[real], parts["share"][real].astype(float)

        def per_piece(values: Floats) -> Floats:
            return sum_by(here, values, len(people))

        whole = cut(source.polygons, pieces.frame)["share"]
        inside = people * np.minimum(ratio(per_piece(share), whole), 1)
        weight = share * ratio(later.habitable, later.area)[there]
        weight = np.where(per_piece(weight)[here] > 0, weight, share)
        moved = weight * ratio(inside, per_piece(weight))[here]
        return {
            **subtotals("overlaps", parts["unit"][real], moved),
            **subtotals("units", pieces.unit, people),
        }

    sums = list(in_order(of_window, source.partition.grid.windows, threads))
    return gather(sums, "overlaps", len(old)), gather(sums, "units", source.census.hierarchy.units)
