"""The middle of the city at 25 m, as a photograph, a height model and a street map show it."""

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.transform import Affine
from scipy import ndimage

from censusgrid.demo.landscape import Landscape
from censusgrid.demo.lattice import CELL, CENTRE, Surface, X, Y, scatter
from censusgrid.demo.settlement import Settlement

PIXEL = 25
_HALF_SIDE = 8_000
_CENTRAL_WITHIN = 5_000
_STOREY_METRES = 3
_SODIUM_LIGHT = np.array([1, 0.75, 0.35])[:, None, None]
_COVERED = (abs(X) < _HALF_SIDE) & (abs(Y) < _HALF_SIDE)

TRANSFORM = Affine(PIXEL, 0, CENTRE[0] - _HALF_SIDE, 0, -PIXEL, CENTRE[1] + _HALF_SIDE)


def central(streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    reach = _HALF_SIDE - 500
    covered = streets.within(shapely.box(-reach, -reach, reach, reach))
    return streets[covered & (streets.centroid.distance(shapely.Point(0, 0)) < _CENTRAL_WITHIN)]


def surfaces(
    rng: np.random.Generator, land: Landscape, town: Settlement
) -> dict[str, Surface | NDArray[np.uint8]]:
    built = _enlarged(town.built)
    roofs = np.minimum(built * _grain(rng, built, 0.45), 1)
    lit = (
        roofs * _enlarged(25 + 130 * town.urbanity + 90 * land.factories) * _grain(rng, built, 0.3)
    )
    night = 4 + ndimage.gaussian_filter(lit, 1) * _SODIUM_LIGHT
    storeys = _enlarged(np.where(land.factories, 2, town.storeys)) * _grain(rng, built, 0.2)
    return {
        "night_photograph": night.clip(1, 255).astype(np.uint8),
        "ndvi": (0.65 - 0.6 * roofs) * _grain(rng, built, 0.1) - 0.7 * _enlarged(land.wet),
        "impervious": np.minimum(1.4 * roofs * _grain(rng, built, 0.1), 1),
        "height": _STOREY_METRES * storeys * (roofs > 0.15),
    }


def points_of_interest(
    rng: np.random.Generator, land: Landscape, town: Settlement
) -> gpd.GeoDataFrame:
    categories: dict[str, tuple[Surface, int]] = {
        "residence": (town.built * np.where(land.factories, 0.1, 1), 6_000),
        "shopping": (town.built * town.urbanity**3, 2_500),
        "company": (town.built * (0.1 * town.urbanity + land.factories), 1_200),
        "education": (town.built * town.urbanity, 300),
        "park": ((land.parks & ~land.wet).astype(float), 400),
    }
    positions = [scatter(rng, where * _COVERED, count) for where, count in categories.values()]
    names = np.repeat(list(categories), list(map(len, positions)))
    return gpd.GeoDataFrame({"category": names}, geometry=shapely.points(np.concatenate(positions)))


def _enlarged(surface: Surface | NDArray[np.bool_]) -> Surface:
    middle = surface[_COVERED].reshape(2 * _HALF_SIDE // CELL, -1).astype(float)
    return ndimage.zoom(middle, CELL // PIXEL, order=1, mode="nearest", grid_mode=True)


def _grain(rng: np.random.Generator, like: Surface, spread: float) -> Surface:
    """A factor around 1 that changes from one building to the next."""
    noise = ndimage.gaussian_filter(rng.normal(size=like.shape), 0.7)
    return np.exp(spread * noise / noise.std())
