"""Seeded random towns as raw files, with all that a test needs to check their grids."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from builders.geodata import CRS, X, Y, box, north_up, placed, write_features, write_raster
from builders.studies import prepare_settings

PIXEL = 50


@dataclass(frozen=True)
class Town:
    folder: Path
    settings: dict
    streets: dict[int, gpd.GeoDataFrame]
    """Per year: `street`, `district`, the true `people`, and whether the census has them."""
    water: shapely.Geometry

    def prepare(self, threads=1, window_cells=None, **overrides):
        settings = self.settings | overrides
        return prepare_settings(self.folder, settings, threads=threads, window_cells=window_cells)

    def write_counts(self, year, people=None):
        streets = self.streets[year]
        streets = streets if people is None else streets.assign(people=people)
        districts = streets.groupby("district").people.sum()
        districts.to_csv(self.folder / f"districts_{year}.csv")
        table = pd.DataFrame({"street": streets.street, "people": streets.people.astype("Int64")})
        table.loc[~streets.known, "people"] = pd.NA
        table.to_csv(self.folder / f"streets_{year}.csv", index=False)


def random_town(
    folder,
    seed=0,
    streets=24,
    districts=4,
    size=(4300, 3100),
    years=(2020,),
    mask="vector",
    known_share=1.0,
    awkward=True,
    **settings,
):
    """People follow `lights`, and neither `noise` nor `shops`. Each year has its own borders.

    An `awkward` town has a street within one cell, one in the lake, and one without people.
    """
    random = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    width, height = size
    corners = [(0, 0), (width, 0), (width, height * 0.7), (width * 0.6, height), (0, height)]
    outline = placed(shapely.Polygon(corners + random.uniform(0, 90, (5, 2))))
    lake_centre = np.array([X, Y]) + random.uniform(0.35, 0.55, 2) * size
    water = _write_water(folder, lake_centre, min(size) / 6, mask)
    covariates = _write_covariates(folder, random, size)

    by_year = {}
    for year in years:
        shapes = _voronoi(random, outline, streets)
        if awkward:
            islands = [
                shapely.Point(lake_centre).buffer(min(size) / 25, 3),
                box(212, 215, 219, 224),
            ]
            shapes = np.append(shapely.difference(shapes, shapely.union_all(islands)), islands)
        centres = shapely.get_coordinates(shapely.centroid(shapes))
        people = _lights(*centres.T) * shapely.area(shapes) / 1e4
        people = np.ceil(people * random.uniform(0.9, 1.1, len(shapes))).astype(int) + 3
        people[0] *= not awkward
        columns = {
            "street": [f"s{year}-{index:03}" for index in range(len(shapes))],
            "district": [f"d{index}" for index in KDTree(centres[:districts]).query(centres)[1]],
        }
        write_features(folder / f"streets_{year}.gpkg", shapes, columns)
        columns |= {"people": people, "known": random.random(len(shapes)) < known_share}
        by_year[year] = gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)

    def level(name):
        path = {year: f"{name}s_{year}.csv" for year in years}
        return {"name": name, "id": name, "counts": {"path": path, "value": "people"}}

    defaults = {
        "census": {
            "boundaries": {year: f"streets_{year}.gpkg" for year in years},
            "levels": [level("district"), level("street")],
        },
        "grid": {"crs": CRS, "resolutions": [1000, 500, 100]},
        "mask": {"vector": {"path": "water.gpkg"}, "raster": {"path": "water.tif"}}.get(mask),
        "covariates": covariates,
        "methods": ["rfrk"],
        "stepwise": {"trees": 8, "bandwidth": 400},
        "learners": {"trees": 8, "rounds": 10, "committees": 2, "folds": 3},
    }
    town = Town(folder, defaults | settings, by_year, water)
    for year in years:
        town.write_counts(year)
    return town


def _lights(x, y):
    return 30 + 25 * np.sin((x - X) / 700) * np.cos((y - Y) / 900)


def _voronoi(random, outline, number):
    candidates = random.uniform(*np.reshape(outline.bounds, (2, 2)), (20 * number, 2))
    seeds = candidates[shapely.contains_xy(outline, *candidates.T)][:number]
    if number == 1:
        return np.array([outline])
    regions = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=outline)
    return shapely.intersection(shapely.get_parts(regions), outline)


def _write_water(folder, centre, radius, mask):
    if mask is None:
        return shapely.Polygon()
    if mask == "vector":
        lake = shapely.Point(centre).buffer(radius, 4)
        river = shapely.LineString([centre, centre + np.array([-9000, 5000])]).buffer(70)
        write_features(folder / "water.gpkg", [lake, river])
        return lake | river
    # Pixels off the grid's lattice, in a file that covers only the lake.
    pixels = round(2 * radius / 30)
    left, top = centre + np.array([-radius, radius]) - 30 * np.array([1, -1])
    values = np.pad(np.ones((pixels, pixels), np.uint8), 1)
    write_raster(folder / "water.tif", values, north_up(left, top, 30))
    return shapely.box(left + 30, top - 30 * (pixels + 1), left + 30 * (pixels + 1), top - 30)


def _write_covariates(folder, random, size):
    transform = north_up(X - 200, Y + size[1] + 200, PIXEL)
    row, column = np.indices([(length + 400) // PIXEL for length in reversed(size)]) + 0.5
    lights = _lights(*(transform @ (column, row)))
    write_raster(folder / "lights.tif", lights.astype(np.float32), transform)
    write_raster(folder / "noise.tif", random.random(row.shape, np.float32), transform)
    shops = placed(shapely.points(random.uniform(0, size, (300, 2))))
    write_features(folder / "shops.parquet", shops)
    return {
        "lights": {"kind": "raster", "path": "lights.tif"},
        "noise": {"kind": "raster", "path": "noise.tif"},
        "shops": {"kind": "density", "path": "shops.parquet"},
    }
