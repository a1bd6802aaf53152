"""Shapes that a map tears apart: at its cut meridian, a pole or the far side of the globe."""

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from censusgrid.core.arrays import Bools, Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Frame
from censusgrid.core.ground import transformer
from censusgrid.retrieve.antimeridian import unwrapped
from censusgrid.retrieve.vectors import projected

_LONG_EDGE_METRES = 500_000
_GREATEST_STRETCH = 20
_HUGE_METRES = 5_000_000
_MARGIN_SHARE = 0.1


def torn(shapes: Shapes, crs: str) -> Bools:
    """Which polygons have an edge that is many times longer on the map than on the ground."""
    large = np.flatnonzero(_spans(shapes) > _LONG_EDGE_METRES)
    parts, shape = shapely.get_parts(shapes[large], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    on_map = np.hypot(*np.diff(points, axis=0).T)
    edges = np.flatnonzero((on_map > _LONG_EDGE_METRES) & (np.diff(ring) == 0))
    result = np.zeros(len(shapes), bool)
    for edge in edges:
        ends = transformer(crs, "EPSG:4326").transform(*points[edge : edge + 2].T)
        if on_map[edge] > _GREATEST_STRETCH * pyproj.Geod(ellps="WGS84").line_length(*ends):
            result[large[shape[part[ring[edge]]]]] = True
    return result


def projected_near(batch: gpd.GeoDataFrame, frame: Frame) -> Shapes:
    """Like `projected`, but true only within the frame, whatever else the features cover.

    An island opposite the study would else become a ring around it, and an ocean turn inside out.
    """
    shapes = projected(batch, frame.crs)
    spoilt = np.flatnonzero(~(_spans(shapes) < _HUGE_METRES))
    if len(spoilt) and (region := _region(frame, batch.crs)) is not None:
        originals = shapely.force_2d(batch.geometry.to_numpy()[spoilt])
        originals = unwrapped(originals) if batch.crs.is_geographic else originals
        near = shapely.STRtree(originals).query(region)
        parts = shapely.intersection(shapely.make_valid(originals[near]), region)
        # The cut is straight in the file's system, and a curve on the map.
        parts = shapely.segmentize(parts, region.length / 1000)
        shapes[spoilt] = None
        shapes[spoilt[near]] = projected(gpd.GeoDataFrame(geometry=parts, crs=batch.crs), frame.crs)
    return shapes


def _spans(shapes: Shapes) -> Floats:
    bounds = shapely.bounds(shapes)
    return (bounds[:, 2:] - bounds[:, :2]).max(axis=1)


def _region(frame: Frame, crs: pyproj.CRS) -> shapely.Geometry | None:
    """The frame and a margin in `crs`, unless it reaches beyond the globe."""
    padded = frame.padded(round(_MARGIN_SHARE * min(frame.shape)) + 1)
    bounds = transformer(frame.crs, crs.to_wkt()).transform_bounds(*padded.bounds)
    if not np.isfinite(bounds).all() or max(frame.shape) * frame.size > 2 * _HUGE_METRES:
        return None
    left, bottom, right, top = bounds
    if not crs.is_geographic:
        return shapely.box(*bounds)
    right += 360 * (right < left)
    turns = np.array([-360, 0, 360])
    return shapely.union_all(shapely.box(left + turns, bottom, right + turns, top))
