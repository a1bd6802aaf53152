"""`kind: distance`."""

import math

import geopandas as gpd
import numpy as np
import shapely

from censusgrid.config.covariates import DistanceCovariate
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Grid
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.segments import segments
from censusgrid.retrieve.features import Features, Geometry


def renderer(spec: DistanceCovariate, grid: Grid, held: gpd.GeoDataFrame | None = None) -> Renderer:
    wanted: list[Geometry] = [spec.geometry] if spec.geometry else ["points", "lines", "polygons"]
    halo = math.ceil(spec.limit / grid.finest)
    features = Features(spec, grid, wanted, undated(spec.field), halo, held=held)
    classes, notes = feature_classes(spec, features.values)

    def render(window: int) -> Floats:
        shapes, codes = features.within(window)
        frame = grid.frame(window)
        rows, columns = np.indices(frame.shape).reshape(2, -1) + 0.5
        centres = shapely.points(frame.left + columns * frame.size, frame.top - rows * frame.size)
        layers = [
            _distances(centres, shapes[np.isin(codes, each)], features.geometry, spec.limit)
            for each in classes.values()
        ]
        return np.reshape(layers, (-1, *frame.shape))

    return Renderer(list(classes), "level", 0, render, features.notes() + notes, blank=spec.limit)


def _distances(centres: Shapes, shapes: Shapes, geometry: Geometry, limit: float) -> Floats:
    metres = np.full(len(centres), limit)
    if geometry == "polygons":
        metres[shapely.STRtree(centres).query(shapes, predicate="intersects")[1]] = 0
        shapes = shapely.boundary(shapes)
    # A tree of segments is much faster to search than one of long lines.
    parts = (
        shapely.get_parts(shapes) if geometry == "points" else shapely.linestrings(segments(shapes))
    )
    outside = np.flatnonzero(metres)
    # With `max_distance` the search lists everything in reach first, which is many times slower.
    (found, _), nearest = shapely.STRtree(parts).query_nearest(
        centres[outside], return_distance=True, all_matches=False
    )
    metres[outside[found]] = nearest.clip(max=limit)
    return metres
