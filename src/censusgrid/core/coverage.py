"""The exact share of each cell that polygons cover."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import FeatureSource, JSONFeature
from exactextract.raster import NumPyRasterSource
from numpy.typing import NDArray

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.grid import Frame

Shapes = NDArray[np.object_]


def coverage(polygons: Sequence[Any] | Shapes, frame: Frame) -> tuple[Ints, Ints, Floats]:
    """Polygon index, flat cell index and covered share, for every pair that overlaps."""
    polygons = np.asarray(polygons, dtype=object)
    present = np.flatnonzero(shapely.area(polygons) > 0)
    if not len(present):
        return present, present, np.empty(0)
    lattice = NumPyRasterSource(np.zeros(frame.shape, np.uint8), *frame.bounds)
    found = exact_extract(lattice, _WkbSource(polygons[present]), ["cell_id", "coverage"])
    cells = [feature["properties"]["cell_id"] for feature in found]
    shares = [feature["properties"]["coverage"] for feature in found]
    index = np.repeat(present, [len(each) for each in cells])
    return index, np.concatenate(cells).astype(np.int64), np.concatenate(shares)


def polygonal(shapes: Shapes) -> Shapes:
    """Drop the points and lines that repairs and overlays leave beside or instead of polygons."""
    shapes = shapes.copy()
    shapes[shapely.get_dimensions(shapes) != 2] = shapely.Polygon()
    for index in np.flatnonzero(
        shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    ):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        shapes[index] = shapely.MultiPolygon(list(parts[shapely.get_dimensions(parts) == 2]))
    return shapes


def clipped(shapes: Shapes, frame: Frame) -> Shapes:
    """Valid polygons cut to the frame."""
    box = shapely.box(*frame.bounds)
    left, bottom, right, top = frame.bounds
    bounds = shapely.bounds(shapes)
    crossing = ((bounds[:, :2] < (left, bottom)) | (bounds[:, 2:] > (right, top))).any(axis=1)
    shapes = shapes.copy()
    shapes[crossing] = polygonal(shapely.intersection(shapes[crossing], box))
    return shapes


class _WkbFeature(JSONFeature):  # type: ignore[misc]
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self.wkb = wkb

    def geometry(self) -> bytes:
        return self.wkb


class _WkbSource(FeatureSource):  # type: ignore[misc]
    """exactextract's own sources pass geometry as GeoJSON text, which is most of their time."""

    def __init__(self, polygons: Shapes) -> None:
        super().__init__()
        self.polygons = polygons

    def count(self) -> int:
        return len(self.polygons)

    def srs_wkt(self) -> None:
        return None

    def __iter__(self) -> Iterator[_WkbFeature]:
        return map(_WkbFeature, shapely.to_wkb(self.polygons))
