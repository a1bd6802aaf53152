"""A user's polygons, made fit to be laid over a grid wherever on Earth they are."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.coverage import Shapes, polygonal
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError
from censusgrid.retrieve.antimeridian import unwrapped
from censusgrid.retrieve.vectors import Vectors, name_of, projected, read_batches, repaired

_MARGIN = 0.25
_LONGEST_EDGE_METRES = 10_000
_LONGEST_EDGE_DEGREES = 1


@dataclass(frozen=True)
class Areas:
    shapes: Shapes
    """Valid and in the grid's CRS, without their parts far from the grid."""
    whole_area: Floats
    """With those parts, in square metres. NaN for a row that holds no polygon."""
    repairs: int


def read_features(source: Vectors, options: FileOptions) -> gpd.GeoDataFrame:
    batches, path = list(read_batches([source], options)), name_of(source)
    if not sum(map(len, batches)):
        raise InputError(f"{path} has no rows.")
    features = pd.concat(batches, ignore_index=True)
    if not (shapely.get_dimensions(features.geometry.to_numpy()) == 2).any():
        raise InputError(f"{path} holds no polygons. Buffer points and lines first.")
    return features


def place(features: gpd.GeoDataFrame, extent: Frame) -> Areas:
    crs = features.crs
    shapes = polygonal(shapely.force_2d(features.geometry.to_numpy()))
    shapes, repairs = repaired(unwrapped(shapes) if crs.is_geographic else shapes)
    # Far from its centre a projection tears polygons, or turns them inside out.
    near, kept = shapes.copy(), np.ones(len(shapes))
    if (surroundings := _surroundings(extent, crs)) is not None:
        shapely.prepare(surroundings)
        far = ~shapely.covers(surroundings, shapes)
        near[far] = polygonal(shapely.intersection(shapes[far], surroundings))
        kept[far] = ratio(_sizes(near[far], crs), _sizes(shapes[far], crs))
    if crs.is_projected and crs != extent.crs:
        longest = _LONGEST_EDGE_METRES / crs.axis_info[0].unit_conversion_factor
        long = shapely.length(near) > longest
        near[long] = shapely.segmentize(near[long], longest)
    near, _ = repaired(polygonal(projected(gpd.GeoDataFrame(geometry=near, crs=crs), extent.crs)))
    area = shapely.area(near)
    whole_area = np.where(area > 0, ratio(area, kept), np.inf)
    return Areas(near, np.where(shapely.area(shapes) > 0, whole_area, np.nan), repairs)


def _surroundings(extent: Frame, crs: pyproj.CRS) -> shapely.Geometry | None:
    """An ample box around the grid, if `crs` can show it."""
    to_crs = pyproj.Transformer.from_crs(extent.crs, crs, always_xy=True)
    left, bottom, right, top = bounds = to_crs.transform_bounds(*extent.bounds)
    if not np.isfinite(bounds).all():
        return None
    right += 360 * (right < left)
    across, up = _MARGIN * (right - left), _MARGIN * (top - bottom)
    turns = np.array([-360, 0, 360] if crs.is_geographic else [0])
    return shapely.union_all(
        shapely.box(left - across + turns, bottom - up, right + across + turns, top + up)
    )


def _sizes(shapes: Shapes, crs: pyproj.CRS) -> Floats:
    """Areas that can be compared with each other."""
    if crs.is_geographic:
        shapes = shapely.transform(
            shapely.segmentize(shapes, _LONGEST_EDGE_DEGREES),
            lambda x, y: (x, np.sin(np.radians(y))),
            interleaved=False,
        )
    return shapely.area(shapes)
