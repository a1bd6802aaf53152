"""`kind: classes`, from polygons."""

import geopandas as gpd
import numpy as np
import shapely

from censusgrid.config.covariates import ClassesCovariate
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats, sum_by
from censusgrid.core.coverage import Shapes, coverage
from censusgrid.core.grid import Frame, Grid
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.layers import Renderer
from censusgrid.retrieve.features import Features


def renderer(spec: ClassesCovariate, grid: Grid, held: gpd.GeoDataFrame | None = None) -> Renderer:
    features = Features(spec, grid, ["polygons"], undated(spec.field), held=held)
    classes, notes = feature_classes(spec, features.values)

    def render(window: int) -> Floats:
        shapes, codes = features.within(window)
        frame = grid.frame(window)
        return np.stack([_share(shapes[np.isin(codes, each)], frame) for each in classes.values()])

    return Renderer(list(classes), "share", 0, render, features.notes() + notes, blank=0)


def _share(polygons: Shapes, frame: Frame) -> Floats:
    # The union counts ground that two polygons claim once.
    _, cell, share = coverage([shapely.disjoint_subset_union_all(polygons)], frame)
    return sum_by(cell, share, frame.cells).reshape(frame.shape)
