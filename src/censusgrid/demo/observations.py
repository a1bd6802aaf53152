"""What satellites and map makers see of the city: related to its people, but never the same."""

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from censusgrid.demo.landscape import Landscape
from censusgrid.demo.lattice import CELL, SHAPE, Surface, X, Y, blur, noise, scatter
from censusgrid.demo.settlement import Settlement

FARMLAND, GREEN, URBAN, INDUSTRY, WATER = 10, 20, 50, 60, 80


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
