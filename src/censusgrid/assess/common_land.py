"""Two years' people and built-up land, on the land that both map and in the later year's units."""

from dataclasses import dataclass

import numpy as np
import shapely

from censusgrid.assess.built_up import BuiltUp
from censusgrid.census.cutting import cut
from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.polygons import Polygons
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import polygonal
from censusgrid.core.ground import cell_areas
from censusgrid.core.store import Windowed


@dataclass(frozen=True)
class MappedYear:
    land: Land
    counts: Windowed
    built: BuiltUp
    polygons: Polygons | None
    """Needed only if the other year has other boundaries."""


def common_sums(start: MappedYear, end: MappedYear, window: int) -> Floats:
    """Per piece of `end`: km² that both years map, km² built in each, and each year's count."""
    before, after = start.land.pieces(window), end.land.pieces(window)
    earlier: Ints = np.arange(len(before.cell))
    later, area = earlier, after.area
    if start.polygons and end.polygons:
        earlier, later, area = _overlaps(before, after, start.polygons, end.polygons)
    cell = after.cell[later]
    columns = [
        area,
        *(area * year.built.shares(after.frame).ravel()[cell] for year in (start, end)),
        start.counts[window]["count"][earlier] * _shares(earlier, area, before),
        end.counts[window]["count"][later] * _shares(later, area, after),
    ]
    return sum_by(later, np.stack(columns, axis=1), len(after.cell))


def _shares(piece: Ints, area: Floats, pieces: Pieces) -> Floats:
    """Each part's share of its piece. Parts that fill a piece take exactly all of it."""
    filled = sum_by(piece, area, len(pieces.area))
    return ratio(area, np.where(filled > 0.9999 * pieces.area, filled, pieces.area)[piece])


def _overlaps(
    before: Pieces, after: Pieces, old: Polygons, new: Polygons
) -> tuple[Ints, Ints, Floats]:
    """The pairs of pieces that share land, and how much.

    Splitting whole cells by area would move people across borders that never changed.
    """
    frame = after.frame
    old, new = old.within(frame), new.within(frame)
    of_old, of_new = shapely.STRtree(new.shapes).query(old.shapes, "intersects")
    shared = polygonal(shapely.intersection(old.shapes[of_old], new.shapes[of_new]))
    parts = cut(Polygons(shared, np.arange(len(shared))), frame)
    cell, pair = parts["cell"], parts["unit"]
    earlier = _piece_at(before, cell, old.unit[of_old][pair])
    later = _piece_at(after, cell, new.unit[of_new][pair])
    found = (earlier >= 0) & (later >= 0)
    return earlier[found], later[found], (parts["share"] * cell_areas(frame).ravel()[cell])[found]


def _piece_at(pieces: Pieces, cell: Ints, unit: Ints) -> Ints:
    """-1 for a speck that rounding left where the unit has no piece."""
    keys, wanted = pieces.cell + 1j * pieces.unit, cell + 1j * unit
    index = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, np.nan)[index] == wanted, index, -1)
