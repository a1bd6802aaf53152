"""How much of each piece is habitable."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    import geopandas as gpd


def open_mask(
    spec: Mask,
    grid: Grid,
    polygons: Polygons,
    windows: list[int],
    held: "gpd.GeoDataFrame | None" = None,
) -> tuple[Habitable, list[str]]:
    """With notes, which are the same whatever the `windows`. `held` replaces the files."""
    if held is None and not is_vector(undated(spec.path)[0]):
        return _raster_mask(spec, grid), []
    if spec.values is not None:
        raise InputError("mask.values is for rasters. Choose polygons with `where`.")
    from censusgrid.retrieve.features import Features

    # A country's lakes may all lie outside a dry district.
    features = Features(spec, grid, ["polygons"], windows=windows, may_surround=True, held=held)

    def habitable(window: int, pieces: Arrays) -> Floats:
        masked, _ = features.within(window)
        if not len(masked):
            return pieces["share"]
        frame = grid.frame(window)
        # The margin spares an overlay to units that only touch the frame's edge.
        around = shapely.box(*frame.padded(1).bounds)
        dry = polygonal(shapely.difference([around], shapely.disjoint_subset_union_all(masked)))
        parts = list(polygons.within(frame).inside(Polygons(dry, np.zeros(1, int)), frame))
        shapes, unit = zip(*((part.shapes, part.unit) for part in parts), strict=True)
        return shares_of(pieces, cut(Polygons(np.concatenate(shapes), np.concatenate(unit)), frame))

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
