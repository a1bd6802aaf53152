"""A simulated city, written as the raw files that its configs name."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.warp import Resampling

from censusgrid.demo import close_up, observations
from censusgrid.demo.files import write_raster, write_summed, write_vector, write_warped
from censusgrid.demo.landscape import Landscape, simulate_landscape
from censusgrid.demo.lattice import touched_by
from censusgrid.demo.product import spread_by_cover
from censusgrid.demo.settlement import Settlement, simulate_settlement
from censusgrid.demo.streets import simulate_streets, with_sexes

LON_LAT = "EPSG:4326"
WEB_MERCATOR = "EPSG:3857"
GAUSS_KRUGER = "EPSG:4549"
MOLLWEIDE = "ESRI:54009"
ARC_SECOND = 1 / 3600
SEXES = ["female", "male"]


def write_city(folder: Path, seed: int = 0) -> None:
    """Write boundaries, counts, covariates, a rival product and the truth of 2010 and 2020."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    # Details have streams of their own, so that a change to them leaves the city as it is.
    for_sexes, for_close_up = rng.spawn(2)
    land = simulate_landscape(rng)
    write_vector(folder / "river.gpkg", gpd.GeoDataFrame(geometry=[land.river]), GAUSS_KRUGER)
    write_raster(folder / "elevation.tif", land.elevation)

    for year, street_count, write_census in [(2010, 106, _census_2010), (2020, 114, _census_2020)]:
        town = simulate_settlement(rng, land, year)
        streets = with_sexes(for_sexes, simulate_streets(rng, town.people, street_count))
        write_census(folder, streets)
        product = spread_by_cover(streets, _write_covariates(folder, rng, land, town, year))
        write_warped(folder / f"product_{year}.tif", product, MOLLWEIDE, 100, Resampling.sum)
        _write_truth(folder / f"truth_{year}.tif", town, streets)
        if year == 2010:
            _write_close_up(folder, for_close_up, land, town, streets)


def _census_2010(folder: Path, streets: gpd.GeoDataFrame) -> None:
    """Numeric codes, a shapefile and a count for every street."""
    table = streets.assign(
        DIST_CODE=100 + streets["district"],
        ST_CODE=(100 + streets["district"]) * 1000 + streets["street"],
        POP2010=streets["people"],
    )
    boundaries = table[["DIST_CODE", "ST_CODE", "geometry"]]
    write_vector(folder / "streets_2010.shp", boundaries, GAUSS_KRUGER)
    counts = ["POP2010", *SEXES]
    table.groupby("DIST_CODE")[counts].sum().to_csv(folder / "district_counts_2010.csv")
    table[["ST_CODE", *counts]].to_csv(folder / "street_counts_2010.csv", index=False)


def _census_2020(folder: Path, streets: gpd.GeoDataFrame) -> None:
    """Lettered ids, a GeoPackage and a count for every third street."""
    letters = pd.Series([chr(ord("A") + number - 1) for number in streets["district"]])
    table = streets.assign(
        district_id=letters,
        street_id=letters + streets["street"].map("-{:02}".format),
        residents=streets["people"],
    )
    boundaries = table[["district_id", "street_id", "geometry"]]
    write_vector(folder / "streets_2020.gpkg", boundaries, LON_LAT)
    counts = ["residents", *SEXES]
    table.groupby("district_id")[counts].sum().to_csv(folder / "district_counts_2020.csv")
    known = table[counts].astype("Int64").iloc[::3]
    table[["street_id"]].join(known).to_csv(folder / "street_counts_2020.csv", index=False)


def _write_covariates(
    folder: Path, rng: np.random.Generator, land: Landscape, town: Settlement, year: int
) -> NDArray[np.uint8]:
    """Returns the land cover."""
    lights = observations.night_lights(rng, land, town)
    write_warped(folder / f"lights_{year}.tif", lights, LON_LAT, 15 * ARC_SECOND)
    greenness = observations.greenness(rng, land, town)
    write_warped(folder / f"ndvi_{year}.tif", greenness, MOLLWEIDE, 1_000)
    write_summed(folder / f"roofs_{year}.tif", observations.roof_area(rng, town), 200)
    cover = observations.land_cover(rng, land, town)
    write_raster(folder / f"cover_{year}.tif", cover)
    write_vector(folder / f"places_{year}.geojson", observations.places(rng, town), LON_LAT)
    write_vector(folder / f"roads_{year}.parquet", observations.roads(rng, town), WEB_MERCATOR)
    return cover


def _write_close_up(
    folder: Path,
    rng: np.random.Generator,
    land: Landscape,
    town: Settlement,
    streets: gpd.GeoDataFrame,
) -> None:
    """For the study at 25 m."""
    table = close_up.central(streets).rename(columns={"people": "population"})
    table["subdistrict"] = 100 * table["district"] + table.pop("street")
    write_vector(folder / "centre_streets.gpkg", table, GAUSS_KRUGER)
    write_vector(folder / "centre_pois.gpkg", close_up.points_of_interest(rng, land, town), LON_LAT)
    for name, values in close_up.surfaces(rng, land, town).items():
        write_raster(folder / f"centre_{name}.tif", values, close_up.TRANSFORM)


def _write_truth(path: Path, town: Settlement, streets: gpd.GeoDataFrame) -> None:
    outline = streets.union_all(method="coverage")
    wholly_inside = touched_by([outline]) & ~touched_by([outline.boundary])
    write_raster(path, np.where(wholly_inside, town.people, np.nan))
