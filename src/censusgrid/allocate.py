"""Turn densities into counts that add up to what is known."""

from collections.abc import Sequence

import numpy as np

from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import Lazy
from censusgrid.errors import BrokenPromiseError


def correct(
    partition: Partition,
    zones: Zones,
    densities: Windowed,
    coarser: Windowed,
    resolution: int,
    windows: Sequence[int],
) -> Lazy[int, Arrays]:
    """Per window: `count` per piece, and the zones that were `unweighted`.

    Without `densities` the density is uniform. Without `coarser` counts, this is a first step.
    """

    def within_coarser_cells(window: int) -> Arrays:
        """Keep the count of each coarser cell within each zone, and so those of both."""
        pieces = partition.pieces(window, resolution)
        parents = partition.pieces(window, partition.grid.coarser(resolution))
        keys = parents.cell * len(zones) + zones.of_unit[parents.unit]
        _, group_of_parent = np.unique(keys, return_inverse=True)
        totals = sum_by(group_of_parent, coarser[window]["count"])
        group, bases = group_of_parent[pieces.parent], _bases(pieces, densities, window)
        counts = share_out(totals, group, bases, [sum_by(group, basis) for basis in bases])
        return {"count": counts.astype(np.float32), "unweighted": coarser[window]["unweighted"]}

    if coarser:
        return Lazy(within_coarser_cells, windows)
    weights = unit_weights(densities) if densities else partition.unit_habitable
    sums = [zones.sums(each) for each in (weights, partition.unit_habitable, partition.unit_area)]
    unweighted = np.flatnonzero(sums[0] == 0)

    def within_zones(window: int) -> Arrays:
        pieces = partition.pieces(window, resolution)
        zone = zones.of_unit[pieces.unit]
        counts = share_out(zones.count, zone, _bases(pieces, densities, window), sums)
        return {"count": counts.astype(np.float32), "unweighted": unweighted}

    return Lazy(within_zones, windows)


def share_out(
    totals: Floats, group: Ints, bases: Sequence[Floats], sums: Sequence[Floats]
) -> Floats:
    """Split each group's total by the first of `bases` whose sum over the group is positive."""
    counts, pending = np.zeros(len(group)), totals
    for basis, basis_sums in zip(bases, sums, strict=True):
        if (rate := ratio(pending, basis_sums)).any():
            counts += basis * rate[group]
        pending = np.where(basis_sums > 0, 0, pending)
    return counts


def weights_of(density: Floats, pieces: Pieces) -> Floats:
    return density.clip(0) * pieces.habitable


def with_unit_weights(arrays: Arrays, pieces: Pieces) -> Arrays:
    """Add the window's share of `unit_weights` to arrays that hold a `density`."""
    if not np.isfinite(arrays["density"]).all():
        raise BrokenPromiseError("A method returned a density that is not finite.")
    return {**arrays, **subtotals("weights", pieces.unit, weights_of(arrays["density"], pieces))}


def unit_weights(densities: Windowed) -> Floats:
    """Summed over all tiles."""
    return gather(densities.values(), "weights", 0)


def own_density(trend: Arrays) -> Floats:
    """What a model predicts, before any kriging."""
    return trend["unkriged" if "unkriged" in trend else "density"]


def with_unit_trend(arrays: Arrays, pieces: Pieces) -> Arrays:
    """Add the window's share of `unit_trend` to arrays that hold a model's own `density`."""
    return {**arrays, **subtotals("trend", pieces.unit, own_density(arrays) * pieces.habitable)}


def unit_trend(trend: Windowed) -> Floats:
    """What a model predicts for each unit. Unlike in a weight, a negative density counts."""
    return gather(trend.values(), "trend", 0)


def habitable_count(zones: Zones, partition: Partition) -> float:
    """All that a density can place: not the counts of wholly masked zones."""
    return float(zones.count[zones.sums(partition.unit_habitable) > 0].sum())


def trend_sums(trend: Windowed) -> Lazy[int, Arrays]:
    """The small part of a trend that `unit_trend` reads, to outlast the rest."""
    names = "trend.groups", "trend.sums"
    return Lazy(lambda window: {name: trend[window][name] for name in names}, list(trend))


def _bases(pieces: Pieces, densities: Windowed, window: int) -> list[Floats]:
    """Without weight people spread over habitable land, and without that over all land."""
    if not densities:
        return [pieces.habitable, pieces.habitable, pieces.area]
    return [weights_of(densities[window]["density"], pieces), pieces.habitable, pieces.area]
