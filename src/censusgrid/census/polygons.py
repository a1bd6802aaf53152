"""The shapes of the units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from censusgrid.core.arrays import Bools, Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes, clipped, polygonal
from censusgrid.core.grid import Frame

_FRAME_CELLS = 512
_SMALLEST_FRAME_CELLS = 16
_FEW_SHAPES = 16
_OVERLAY_VERTICES = 50_000


@dataclass(frozen=True, eq=False)
class Polygons:
    """A unit may have several shapes. Sums join them, so they are never dissolved."""

    shapes: Shapes
    unit: Ints

    @cached_property
    def _bounds(self) -> Floats:
        return shapely.bounds(self.shapes)

    def within(self, frame: Frame) -> "Polygons":
        left, bottom, right, top = frame.bounds
        near = (self._bounds[:, :2] < (right, top)) & (self._bounds[:, 2:] > (left, bottom))
        chosen = near.all(axis=1)
        return Polygons(clipped(self.shapes[chosen], frame), self.unit[chosen])

    def inside(self, region: "Polygons", frame: Frame) -> Iterator["Polygons"]:
        """The parts in a region whose shapes do not touch. No shape comes twice in one set."""
        joined = shapely.multipolygons(shapely.get_parts(region.shapes))
        shapely.prepare(joined)
        whole = shapely.contains_properly(joined, self.shapes)
        yield Polygons(self.shapes[whole], self.unit[whole])
        crossing = ~whole
        crossing[crossing] = shapely.intersects(joined, self.shapes[crossing])
        rest = Polygons(self.shapes[crossing], self.unit[crossing])
        if _is_costly(len(rest.shapes), joined) and frame.cells > _SMALLEST_FRAME_CELLS:
            for quarter in split(frame, math.ceil(max(frame.shape) / 2)):
                yield from rest.within(quarter).inside(region.within(quarter), quarter)
        else:
            yield Polygons(polygonal(shapely.intersection(rest.shapes, joined)), rest.unit)

    def areas(self) -> Floats:
        return sum_by(self.unit, shapely.area(self.shapes))

    def centres(self) -> Floats:
        solid = shapely.area(self.shapes) > 0
        shapes = self.shapes[solid]
        moments = shapely.get_coordinates(shapely.centroid(shapes)) * shapely.area(shapes)[:, None]
        return sum_by(self.unit[solid], moments) / self.areas()[:, None]

    def units_under(self, other: "Polygons") -> Ints:
        """For each unit of `other`, the unit here that covers most of it; -1 if none does."""
        theirs, mine = shapely.STRtree(self.shapes).query(other.shapes)
        shared = _shared_areas(other.shapes, theirs, self.shapes, mine)
        pairs, pair = np.unique(
            np.stack([other.unit[theirs], self.unit[mine]]), axis=1, return_inverse=True
        )
        area = sum_by(pair, shared)
        result = np.full(other.unit.max() + 1, -1)
        for index in np.argsort(area, kind="stable"):
            if area[index] > 0:
                result[pairs[0, index]] = pairs[1, index]
        return result


def _shared_areas(first: Shapes, rows: Ints, second: Shapes, columns: Ints) -> Floats:
    """For pairs of indices. A long border that meets many shapes is not walked for each."""
    areas, pending = np.zeros(len(rows)), np.ones(len(rows), bool)
    for shapes, index, others in (first, rows, second[columns]), (second, columns, first[rows]):
        partners = np.bincount(index, minlength=len(shapes))
        for large in np.flatnonzero(_is_costly(partners, shapes)):
            pairs = np.flatnonzero(pending & (index == large))
            left, bottom, right, top = shapes[large].bounds
            size = max(right - left, top - bottom) / (_FRAME_CELLS - 1)
            frame = Frame("", left, top, size, _FRAME_CELLS, _FRAME_CELLS)
            region = Polygons(shapes[[large]], np.zeros(1, int))
            for parts in Polygons(others[pairs], pairs).inside(region, frame):
                areas[parts.unit] += shapely.area(parts.shapes)
            pending[pairs] = False
    pairs = np.flatnonzero(pending)
    areas[pairs] = shapely.area(shapely.intersection(first[rows[pairs]], second[columns[pairs]]))
    return areas


def _is_costly(overlays: Ints | int, region: Shapes) -> Bools:
    """Each overlay walks the whole region, so many on a long border are done in smaller frames."""
    return np.greater(
        (overlays - _FEW_SHAPES) * shapely.get_num_coordinates(region), _OVERLAY_VERTICES
    )


def split(frame: Frame, edge: int) -> list[Frame]:
    """Squares of `edge` cells, or what is left of them at the frame's far sides."""
    return [
        replace(
            frame,
            left=frame.left + column * frame.size,
            top=frame.top - row * frame.size,
            rows=min(edge, frame.rows - row),
            columns=min(edge, frame.columns - column),
        )
        for row in range(0, frame.rows, edge)
        for column in range(0, frame.columns, edge)
    ]
