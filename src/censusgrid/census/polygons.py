"""The shapes of the units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes, clipped
from censusgrid.core.grid import Frame


@dataclass(frozen=True)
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
        shared = shapely.area(shapely.intersection(other.shapes[theirs], self.shapes[mine]))
        pairs, pair = np.unique(
            np.stack([other.unit[theirs], self.unit[mine]]), axis=1, return_inverse=True
        )
        area = sum_by(pair, shared)
        result = np.full(other.unit.max() + 1, -1)
        for index in np.argsort(area, kind="stable"):
            if area[index] > 0:
                result[pairs[0, index]] = pairs[1, index]
        return result
