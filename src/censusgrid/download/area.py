"""The study area in the terms in which products are asked for, and the tiles under it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np
import shapely

from censusgrid.config.catalogue import Tiling
from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Grid
from censusgrid.core.ground import transformer

Box = tuple[float, float, float, float]
DEGREES = "EPSG:4326"
# Kernels and distances look beyond the study's edge.
_MARGIN_METRES = 5000
# Boxes are rounded outwards to this, so that a retouched boundary finds its files in the cache.
_STEPS_PER_DEGREE = 20
_SAMPLES_ACROSS = 100
_APART_DEGREES = 5
# A unit that ends on a tile's edge may cross it by this share of the tile once it is projected.
_SLACK = 1e-4


@dataclass(frozen=True)
class Area:
    boxes: list[Box]
    """West, south, east and north of each window. None crosses 180°."""
    places: Floats
    """Longitudes and latitudes spread over the units."""
    units: Shapes = field(default_factory=lambda: np.empty(0, object))
    crs: str = DEGREES
    """That of the units."""

    @classmethod
    def of(cls, grid: Grid, units: Shapes) -> Self:
        to_degrees, boxes = transformer(grid.crs, DEGREES), []
        for window in grid.windows:
            frame = grid.frame(window).padded(-(-_MARGIN_METRES // grid.finest))
            steps = np.multiply(to_degrees.transform_bounds(*frame.bounds), _STEPS_PER_DEGREE)
            rounded = np.r_[np.floor(steps[:2]), np.ceil(steps[2:])] / _STEPS_PER_DEGREE
            west, south, east, north = rounded.clip([-180, -90] * 2, [180, 90] * 2).tolist()
            spans = [(west, east)] if west < east else [(west, 180.0), (-180.0, east)]
            boxes += [(start, south, stop, north) for start, stop in spans]

        left, bottom, right, top = grid.extent().bounds
        across, up = np.linspace([left, bottom], [right, top], _SAMPLES_ACROSS).T
        lattice = shapely.points(*np.meshgrid(across, up)).ravel()
        inside = np.unique(shapely.STRtree(lattice).query(units, predicate="intersects")[1])
        points = np.concatenate([lattice[inside], shapely.point_on_surface(units)])
        places = np.transpose(to_degrees.transform(*shapely.get_coordinates(points).T))
        return cls(boxes, places, units, grid.crs)

    def hulls(self) -> list[Box]:
        """A bounding box for each group of land that lies apart, or on its own side of 180°."""
        boxes = shapely.box(*np.transpose(self.boxes))
        groups = shapely.union_all(shapely.buffer(boxes, _APART_DEGREES / 2, join_style="mitre"))
        return sorted(
            hull([self.boxes[at] for at in np.flatnonzero(shapely.intersects(group, boxes))])
            for group in shapely.get_parts(groups)
        )

    def touches(self, shapes: Shapes) -> Ints:
        """The positions of the shapes, in degrees, that may reach a window."""
        tree = shapely.STRtree(shapely.box(*np.transpose(self.boxes)))
        return np.unique(tree.query(shapes)[0])

    def has_units_in(self, box: Box, crs: str) -> bool:
        outline = shapely.segmentize(shapely.box(*box), (box[2] - box[0]) / _SAMPLES_ACROSS)
        to_units = transformer(crs, self.crs)
        ring = np.transpose(to_units.transform(*shapely.get_coordinates(outline).T))
        # A box at the edge of a world map lies partly off the Earth.
        ring = ring[np.isfinite(ring).all(axis=1)]
        if len(ring) < 4:
            return False
        return bool(shapely.intersects(shapely.make_valid(shapely.Polygon(ring)), self.units).any())


def hull(boxes: Sequence[Box]) -> Box:
    west, south, east, north = zip(*boxes, strict=True)
    return min(west), min(south), max(east), max(north)


def projected_box(box: Box, crs: str) -> Box:
    return transformer(DEGREES, crs).transform_bounds(*box, densify_pts=64)


def tiles_under(area: Area, tiling: Tiling) -> list[dict[str, Any]]:
    """Each tile as the values that its URL may hold."""
    cells: set[tuple[int, int]] = set()
    for box in area.boxes:
        left, bottom, right, top = projected_box(box, tiling.crs)
        rows = _span(tiling.top - top, tiling.top - bottom, tiling.size)
        columns = _span(left - tiling.left, right - tiling.left, tiling.size)
        last = tiling.columns - 1 if tiling.columns else columns[-1]
        cells |= set(product(rows, (min(column, last) for column in columns)))
    return [_names(row, column, tiling) for row, column in sorted(cells)]


def holds_units(tile: dict[str, Any], tiling: Tiling, area: Area) -> bool:
    size, slack = tiling.size, _SLACK * tiling.size
    right, bottom = tiling.left + tile["column"] * size, tiling.top - tile["row"] * size
    box = right - size + slack, bottom + slack, right - slack, bottom + size - slack
    return area.has_units_in(box, tiling.crs)


def _span(start: float, stop: float, size: float) -> range:
    return range(math.floor(start / size), math.ceil(stop / size))


def _names(row: int, column: int, tiling: Tiling) -> dict[str, object]:
    longitude = round(tiling.left + column * tiling.size)
    latitude = round(tiling.top - (row + (tiling.corner == "south_west")) * tiling.size)
    return {
        "row": row + 1,
        "column": column + 1,
        "ns": "S" if latitude < 0 else "N",
        "lat": abs(latitude),
        "ew": "W" if longitude < 0 else "E",
        "lon": abs(longitude),
    }
