"""What satellites, map makers and other modellers see of the city, which is never its people."""

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import Affine
from scipy import ndimage

from censusgrid.demo.landscape import (
    CELL,
    CENTRE,
    LOCAL_TRANSFORM,
    SHAPE,
    Landscape,
    Settlement,
    Surface,
    X,
    Y,
    blur,
    noise,
    scatter,
)

FARMLAND, GREEN, URBAN, INDUSTRY, WATER = 10, 20, 50, 60, 80
PIXEL = 25
_HALF_SIDE = 8_000
_CENTRAL_WITHIN = 5_000
_STOREY_METRES = 3
_SODIUM_LIGHT = np.array([1, 0.75, 0.35])[:, None, None]
_COVERED = (abs(X) < _HALF_SIDE) & (abs(Y) < _HALF_SIDE)
TRANSFORM = Affine(PIXEL, 0, CENTRE[0] - _HALF_SIDE, 0, -PIXEL, CENTRE[1] + _HALF_SIDE)
_WEIGHTS = {FARMLAND: 0.04, GREEN: 0.01, URBAN: 1, INDUSTRY: 0.5, WATER: 0}


def night_lights(rng: np.random.Generator, land: Landscape, town: Settlement) -> Surface:
    """Light spills over its source, and factories shine although few live there."""
    emitted = town.built * (25 + 60 * town.urbanity + 45 * land.factories)
    return 0.3 + blur(emitted, 450) * np.exp(0.2 * noise(rng, 800))


def greenness(rng: np.random.Generator, land: Landscape, town: Settlement) -> Surface:
    ndvi = 0.62 + 0.2 * np.tanh(land.elevation / 200) - 0.75 * town.built + 0.04 * noise(rng, 700)
    ndvi[land.wet] = -0.1
    under_cloud = np.hypot(X - 12_000, Y + 1_500) < 2_200
    return np.where(under_cloud, np.nan, ndvi)


def roof_area(rng: np.random.Generator, town: Settlement) -> Surface:
    """Square metres per cell."""
    return np.minimum(town.built * np.exp(0.2 * noise(rng, 250)), 1) * CELL**2


def land_cover(rng: np.random.Generator, land: Landscape, town: Settlement) -> NDArray[np.uint8]:
    looks_built = town.built + rng.normal(0, 0.06, SHAPE) > 0.22
    looks_industrial = land.factories & (town.urbanity > 0.15) & (noise(rng, 300) > -0.6)
    green = land.parks | (land.elevation > 75)
    return np.select(
        [land.wet, looks_built & looks_industrial, looks_built, green],
        [WATER, INDUSTRY, URBAN, GREEN],
        FARMLAND,
    ).astype(np.uint8)


def places(rng: np.random.Generator, town: Settlement) -> gpd.GeoDataFrame:
    """Shops and services follow both residents and trade, and are unevenly mapped."""
    trade = town.built * town.urbanity**2
    demand = town.people / town.people.sum() + 0.6 * trade / trade.sum()
    positions = scatter(rng, demand * np.exp(0.3 * noise(rng, 1_200)), round(town.built.sum() / 3))
    kinds = rng.choice(["shop", "restaurant", "school"], len(positions), p=[0.6, 0.3, 0.1])
    return gpd.GeoDataFrame({"amenity": kinds}, geometry=shapely.points(positions))


def roads(rng: np.random.Generator, town: Settlement) -> gpd.GeoDataFrame:
    """The highways, and short lanes that run north or east through built land."""
    middles = scatter(rng, town.built, round(town.built.sum() / 2))
    halves = np.eye(2)[rng.integers(2, size=len(middles))] * rng.uniform(60, 220, middles.shape)
    lanes = shapely.linestrings(np.stack([middles - halves, middles + halves], axis=1))
    kinds = ["primary"] * len(town.highways) + ["residential"] * len(lanes)
    return gpd.GeoDataFrame({"highway": kinds}, geometry=[*town.highways, *lanes])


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


def spread_by_cover(streets: gpd.GeoDataFrame, cover: NDArray[np.uint8]) -> Surface:
    """Each district's total, shared among its cells by their class. NaN outside the city."""
    shapes = zip(streets.geometry, streets["district"], strict=True)
    district = rasterize(shapes, SHAPE, transform=LOCAL_TRANSFORM, dtype="int32")
    weight = np.select([cover == code for code in _WEIGHTS], list(_WEIGHTS.values()))
    totals = np.bincount(streets["district"], streets["people"])
    people = weight * (totals / np.bincount(district.ravel(), weight.ravel()))[district]
    return np.where(district > 0, people, np.nan)
