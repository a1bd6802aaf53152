"""Turn densities into counts that add up to what is known."""

from collections.abc import Sequence

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.fit.weights import unit_weights, weights_of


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


def correct(
    land: Land,
    zones: Zones,
    densities: Windowed,
    coarser: Windowed,
    resolution: int,
    windows: Sequence[int],
) -> Lazy[int, Arrays]:
    """Per window: `count` per piece, and the zones that were `unweighted`.

    Without `densities` the density is uniform. Without `coarser` counts, this is a first step.
    """
    if coarser:
        return _to_parents(land, zones, densities, coarser, resolution, windows)
    return _to_zones(land, zones, densities, resolution, windows)


def _to_zones(
    land: Land, zones: Zones, densities: Windowed, resolution: int, windows: Sequence[int]
) -> Lazy[int, Arrays]:
    weights = unit_weights(densities) if densities else land.unit_habitable
    sums = [zones.sums(each) for each in (weights, land.unit_habitable, land.unit_area)]
    unweighted = np.flatnonzero(sums[0] == 0)

    def of_window(window: int) -> Arrays:
        pieces = land.pieces(window, resolution)
        zone = zones.of_unit[pieces.unit]
        counts = share_out(zones.count, zone, _bases(pieces, densities, window), sums)
        return {"count": counts.astype(np.float32), "unweighted": unweighted}

    return Lazy(of_window, windows)


def _to_parents(
    land: Land,
    zones: Zones,
    densities: Windowed,
    coarser: Windowed,
    resolution: int,
    windows: Sequence[int],
) -> Lazy[int, Arrays]:
    """Keep the count of each coarser cell within each zone, and so those of both."""

    def of_window(window: int) -> Arrays:
        pieces = land.pieces(window, resolution)
        parents = land.pieces(window, land.grid.coarser(resolution))
        keys = parents.cell * len(zones) + zones.of_unit[parents.unit]
        _, group_of_parent = np.unique(keys, return_inverse=True)
        totals, group = (
            sum_by(group_of_parent, coarser[window]["count"]),
            group_of_parent[pieces.parent],
        )
        bases = _bases(pieces, densities, window)
        counts = share_out(totals, group, bases, [sum_by(group, basis) for basis in bases])
        return {"count": counts.astype(np.float32), "unweighted": coarser[window]["unweighted"]}

    return Lazy(of_window, windows)


def _bases(pieces: Pieces, densities: Windowed, window: int) -> list[Floats]:
    """Without weight people spread over habitable land, and without that over all land."""
    if not densities:
        return [pieces.habitable, pieces.habitable, pieces.area]
    return [weights_of(densities[window]["density"], pieces), pieces.habitable, pieces.area]
