"""How much of each piece is habitable."""

import numpy as np
import shapely

from censusgrid.census.cutting import Habitable, cut, shares_of
from censusgrid.census.polygons import Polygons
from censusgrid.config.fields import undated
from censusgrid.config.sources import Mask
from censusgrid.core.arrays import Arrays, Floats
from censusgrid.core.coverage import polygonal
from censusgrid.core.grid import Grid
from censusgrid.errors import InputError
from censusgrid.retrieve.formats import is_vector


def open_mask(
    spec: Mask, grid: Grid, polygons: Polygons, windows: list[int]
) -> tuple[Habitable, list[str]]:
    """With notes, which are the same whatever the `windows`."""
    if not is_vector(undated(spec.path)[0]):
        return _raster_mask(spec, grid), []
    if spec.values is not None:
        raise InputError("mask.values is for rasters. Choose polygons with `where`.")
    return _polygon_mask(spec, grid, polygons, windows)


def _polygon_mask(
    spec: Mask, grid: Grid, polygons: Polygons, windows: list[int]
) -> tuple[Habitable, list[str]]:
    from censusgrid.retrieve.features import Features

    # A country's lakes may all lie outside a dry district.
    features = Features(spec, grid, ["polygons"], windows=windows, may_surround=True)

    def habitable(window: int, pieces: Arrays) -> Floats:
        masked, _ = features.within(window)
        if not len(masked):
            return pieces["share"]
        frame = grid.frame(window)
        near, tree = polygons.within(frame), shapely.STRtree(masked)
        covers = [shapely.union_all(masked[np.sort(tree.query(shape))]) for shape in near.shapes]
        dry = polygonal(shapely.difference(near.shapes, np.array(covers, object)))
        return shares_of(pieces, cut(Polygons(dry, near.unit), frame))

    return habitable, features.notes()


def _raster_mask(spec: Mask, grid: Grid) -> Habitable:
    from censusgrid.retrieve.rasters import open_scenes
    from censusgrid.retrieve.regrid import class_shares

    scenes = open_scenes(spec, grid.extent())

    def classify(pixels: Floats) -> np.ndarray:
        masked = pixels != 0 if spec.values is None else np.isin(pixels, spec.values)
        return masked.astype(np.int32) - 1

    def habitable(window: int, pieces: Arrays) -> Floats:
        masked, _ = class_shares(scenes, grid.frame(window), 1, classify)
        return pieces["share"] * (1 - masked.ravel()[pieces["cell"]]).clip(0)

    return habitable
