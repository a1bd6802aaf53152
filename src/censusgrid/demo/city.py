"""A simulated city, written as the raw files that `config/demo.yaml` names."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from censusgrid.demo import observations
from censusgrid.demo.files import write_averaged, write_raster, write_summed, write_vector
from censusgrid.demo.landscape import Landscape, simulate_landscape
from censusgrid.demo.lattice import touched_by
from censusgrid.demo.settlement import Settlement, simulate_settlement
from censusgrid.demo.streets import simulate_streets

LON_LAT = "EPSG:4326"
WEB_MERCATOR = "EPSG:3857"
GAUSS_KRUGER = "EPSG:4549"
MOLLWEIDE = "ESRI:54009"
ARC_SECOND = 1 / 3600


def write_city(folder: Path, seed: int = 0) -> None:
    """Write boundaries, counts, covariates and the true population of 2010 and 2020."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    land = simulate_landscape(rng)
    write_vector(folder / "river.gpkg", gpd.GeoDataFrame(geometry=[land.river]), GAUSS_KRUGER)
    write_raster(folder / "elevation.tif", land.elevation)

    for year, street_count, write_census in [(2010, 106, _census_2010), (2020, 114, _census_2020)]:
        town = simulate_settlement(rng, land, year)
        streets = simulate_streets(rng, town.people, street_count)
        write_census(folder, streets)
        _write_covariates(folder, rng, land, town, year)
        _write_truth(folder / f"truth_{year}.tif", town, streets)


def _census_2010(folder: Path, streets: gpd.GeoDataFrame) -> None:
    """Numeric codes, a shapefile and a count for every street."""
    table = streets.assign(
        DIST_CODE=100 + streets["district"],
        ST_CODE=(100 + streets["district"]) * 1000 + streets["street"],
        POP2010=streets["people"],
    )
    boundaries = table[["DIST_CODE", "ST_CODE", "geometry"]]
    write_vector(folder / "streets_2010.shp", boundaries, GAUSS_KRUGER)
    table.groupby("DIST_CODE")["POP2010"].sum().to_csv(folder / "district_counts_2010.csv")
    table[["ST_CODE", "POP2010"]].to_csv(folder / "street_counts_2010.csv", index=False)


def _census_2020(folder: Path, streets: gpd.GeoDataFrame) -> None:
    """Lettered ids, a GeoPackage and a count for every third street."""
    letters = pd.Series([chr(ord("A") + number - 1) for number in streets["district"]])
    table = streets.assign(
        district_id=letters,
        street_id=letters + streets["street"].map("-{:02}".format),
        residents=streets["people"].astype("Int64"),
    )
    boundaries = table[["district_id", "street_id", "geometry"]]
    write_vector(folder / "streets_2020.gpkg", boundaries, LON_LAT)
    table.groupby("district_id")["residents"].sum().to_csv(folder / "district_counts_2020.csv")
    table.loc[table.index % 3 != 0, "residents"] = pd.NA
    table[["street_id", "residents"]].to_csv(folder / "street_counts_2020.csv", index=False)


def _write_covariates(
    folder: Path, rng: np.random.Generator, land: Landscape, town: Settlement, year: int
) -> None:
    lights = observations.night_lights(rng, land, town)
    write_averaged(folder / f"lights_{year}.tif", lights, LON_LAT, 15 * ARC_SECOND)
    greenness = observations.greenness(rng, land, town)
    write_averaged(folder / f"ndvi_{year}.tif", greenness, MOLLWEIDE, 1_000)
    write_summed(folder / f"roofs_{year}.tif", observations.roof_area(rng, town), 200)
    write_raster(folder / f"cover_{year}.tif", observations.land_cover(rng, land, town))
    write_vector(folder / f"places_{year}.geojson", observations.places(rng, town), LON_LAT)
    write_vector(folder / f"roads_{year}.parquet", observations.roads(rng, town), WEB_MERCATOR)


def _write_truth(path: Path, town: Settlement, streets: gpd.GeoDataFrame) -> None:
    outline = streets.union_all(method="coverage")
    wholly_inside = touched_by([outline]) & ~touched_by([outline.boundary])
    write_raster(path, np.where(wholly_inside, town.people, np.nan))
