"""Somebody else's population grid, made as global products are. It never sees the truth."""

import geopandas as gpd
import numpy as np
from numpy.typing import NDArray
from rasterio.features import rasterize

from censusgrid.demo.lattice import LOCAL_TRANSFORM, SHAPE, Surface
from censusgrid.demo.observations import FARMLAND, GREEN, INDUSTRY, URBAN, WATER

_WEIGHTS = {FARMLAND: 0.04, GREEN: 0.01, URBAN: 1, INDUSTRY: 0.5, WATER: 0}


def spread_by_cover(streets: gpd.GeoDataFrame, cover: NDArray[np.uint8]) -> Surface:
    """Each district's total, shared among its cells by their class. NaN outside the city."""
    shapes = zip(streets.geometry, streets["district"], strict=True)
    district = rasterize(shapes, SHAPE, transform=LOCAL_TRANSFORM, dtype="int32")
    weight = np.select([cover == code for code in _WEIGHTS], list(_WEIGHTS.values()))
    totals = np.bincount(streets["district"], streets["people"])
    people = weight * (totals / np.bincount(district.ravel(), weight.ravel()))[district]
    return np.where(district > 0, people, np.nan)
