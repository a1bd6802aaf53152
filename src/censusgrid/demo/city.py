"""A simulated city, written as publishers would: each file in its own format and CRS."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
from numpy.typing import NDArray
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from censusgrid.core.arrays import block_sum
from censusgrid.core.grid import Frame
from censusgrid.demo import observations
from censusgrid.demo.landscape import (
    CELL,
    CENTRE,
    CRS,
    TRANSFORM,
    Landscape,
    Settlement,
    Surface,
    simulate_landscape,
    simulate_settlement,
    simulate_streets,
    touched_by,
    with_sexes,
)
from censusgrid.io.geotiff import writing

LON_LAT = "EPSG:4326"
WEB_MERCATOR = "EPSG:3857"
GAUSS_KRUGER = "EPSG:4549"
MOLLWEIDE = "ESRI:54009"
ARC_SECOND = 1 / 3600
SEXES = ["female", "male"]
# These formats hold the day of writing, which would change the checksums in the bundle.
_WRITTEN = "2021-01-01"


def simulated_city(seed: int = 0) -> "tuple[gpd.GeoDataFrame, dict[str, Any]]":
    """Make up a city to try the library on. No place or person in it is real.

    Parameters
    ----------
    seed : int
        Each gives another city.

    Returns
    -------
    units : geopandas.GeoDataFrame
        Its wards, with their ``district`` and their count of ``people``.
    layers : dict
        Its night ``lights`` and the area of its ``roofs`` as arrays, and its ``roads`` as lines.

    Examples
    --------
    >>> import censusgrid as cg
    >>> units, layers = cg.simulated_city()
    >>> len(units), list(layers)
    (114, ['lights', 'roofs', 'roads'])
    """
    from censusgrid.results import labelled

    rng = np.random.default_rng(seed)
    land = simulate_landscape(rng)
    town = simulate_settlement(rng, land, 2020)
    units = _placed(simulate_streets(rng, town.people, 114))
    cells = Frame(CRS, TRANSFORM.c, TRANSFORM.f, CELL, *town.people.shape)
    surfaces = {
        "lights": observations.night_lights(rng, land, town),
        "roofs": observations.roof_area(rng, town),
    }
    layers = {
        name: labelled(values[None].astype(np.float32), cells, [0], name).squeeze("year", drop=True)
        for name, values in surfaces.items()
    }
    roads = _placed(observations.roads(rng, town))
    return units[["district", "people", "geometry"]], layers | {"roads": roads}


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
        cover = _write_covariates(folder, rng, land, town, year)
        product = observations.spread_by_cover(streets, cover)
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
    table = observations.central(streets).rename(columns={"people": "population"})
    table["subdistrict"] = 100 * table["district"] + table.pop("street")
    write_vector(folder / "centre_streets.gpkg", table, GAUSS_KRUGER)
    write_vector(
        folder / "centre_pois.gpkg", observations.points_of_interest(rng, land, town), LON_LAT
    )
    for name, values in observations.surfaces(rng, land, town).items():
        write_raster(folder / f"centre_{name}.tif", values, observations.TRANSFORM)


def _write_truth(path: Path, town: Settlement, streets: gpd.GeoDataFrame) -> None:
    outline = streets.union_all(method="coverage")
    wholly_inside = touched_by([outline]) & ~touched_by([outline.boundary])
    write_raster(path, np.where(wholly_inside, town.people, np.nan))


def write_raster(
    path: Path, values: NDArray[Any], transform: Affine = TRANSFORM, crs: str = CRS
) -> None:
    """Floats as float32 with NaN for no data; class codes as they are, with 0."""
    is_float = np.issubdtype(values.dtype, np.floating)
    dtype, nodata = ("float32", np.nan) if is_float else (values.dtype, 0)
    bands = values.reshape(-1, *values.shape[-2:])
    layout = dict(zip(["count", "height", "width"], bands.shape, strict=True))
    with writing(
        path, crs=crs, transform=transform, dtype=dtype, nodata=nodata, compress="deflate", **layout
    ) as raster:
        raster.write(bands.astype(dtype))


def write_warped(
    path: Path, surface: Surface, crs: str, resolution: float, how: Resampling = Resampling.average
) -> None:
    values, transform = reproject(
        surface,
        src_transform=TRANSFORM,
        src_crs=CRS,
        src_nodata=np.nan,
        dst_crs=crs,
        dst_resolution=resolution,
        resampling=how,
    )
    write_raster(path, values[0], transform, crs)


def write_summed(path: Path, surface: Surface, resolution: int) -> None:
    sums = block_sum(surface, resolution // CELL)
    write_raster(path, sums, Affine(resolution, 0, TRANSFORM.c, 0, -resolution, TRANSFORM.f))


def _placed(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return features.set_geometry(features.transform(lambda positions: positions + CENTRE), crs=CRS)


def write_vector(path: Path, features: gpd.GeoDataFrame, crs: str) -> None:
    placed = _placed(features).to_crs(crs)
    if path.suffix == ".parquet":
        placed.to_parquet(path)
    else:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": f"{_WRITTEN}T00:00:00.000Z"})
        dated = {"DBF_DATE_LAST_UPDATE": _WRITTEN} if path.suffix == ".shp" else {}
        placed.to_file(path, **dated)
