import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from exactextract import exact_extract

from censusgrid.demo.city import write_city

CONFIGS = Path(__file__).parents[2] / "config"
GRID_CRS = "EPSG:32650"
LAYOUTS = {
    2010: ("streets_2010.shp", "DIST_CODE", "ST_CODE"),
    2020: ("streets_2020.gpkg", "district_id", "street_id"),
}


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    write_city(folder)
    return folder


def read_streets(city, year):
    name, district, street = LAYOUTS[year]
    streets = gpd.read_file(city / name).to_crs(GRID_CRS).set_index(street)
    streets["count"] = read_counts(city / f"street_counts_{year}.csv")
    return streets.rename(columns={district: "district"})


def read_counts(path):
    return pd.read_csv(path, index_col=0).iloc[:, 0]


def read_band(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def test_the_configs_name_every_file(city):
    configs = [CONFIGS / "demo.yaml", CONFIGS / "examples" / "simulated_25m.yaml"]
    text = "".join(path.read_text("utf-8") for path in configs)
    named = re.findall(r"\w+\.(?:tif|csv|shp|gpkg|geojson|parquet)\b", text)
    named += [f"product_{year}.tif" for year in LAYOUTS]
    sidecars = {".shx", ".dbf", ".prj", ".cpg"}
    assert set(named) == {path.name for path in city.iterdir() if path.suffix not in sidecars}


@pytest.mark.parametrize(("year", "count"), [(2010, 106), (2020, 114)])
def test_streets_tile_the_city_and_shrink_toward_its_centre(city, year, count):
    streets = read_streets(city, year)
    outline = streets.union_all()
    assert (len(streets), streets["district"].nunique()) == (count, 11)
    assert shapely.coverage_is_valid(streets.geometry.to_numpy())
    assert not outline.interiors
    central = streets.distance(outline.centroid) < 3_000
    assert streets.area[central].median() < streets.area[~central].median() / 3


def test_districts_of_2010_are_the_sums_of_their_streets(city):
    sums = read_streets(city, 2010).groupby("district")["count"].sum()
    assert sums.to_dict() == read_counts(city / "district_counts_2010.csv").to_dict()


def test_2020_knows_every_district_and_a_third_of_the_streets(city):
    streets = read_streets(city, 2020)
    districts = read_counts(city / "district_counts_2020.csv")
    assert streets["count"].count() == 38
    assert (districts >= streets.groupby("district")["count"].sum()).all()


@pytest.mark.parametrize("year", LAYOUTS)
def test_counts_of_inner_streets_are_the_rounded_truth(city, year):
    streets = read_streets(city, year)
    inner = streets[streets.distance(streets.union_all().boundary) > 150].dropna()
    sums = exact_extract(city / f"truth_{year}.tif", inner, "sum", output="pandas")["sum"]
    assert len(inner) > 20
    np.testing.assert_allclose(sums, inner["count"], atol=0.6)


@pytest.mark.parametrize("year", LAYOUTS)
def test_truth_is_aligned_inside_the_city_and_empty_on_the_river(city, year):
    outline = read_streets(city, year).union_all()
    river = gpd.read_file(city / "river.gpkg").to_crs(GRID_CRS)
    with rasterio.open(city / f"truth_{year}.tif") as truth:
        assert (truth.crs, truth.res, truth.dtypes) == (GRID_CRS, (100, 100), ("float32",))
        assert all(edge % 1000 == 0 for edge in truth.bounds)
        assert shapely.box(*truth.bounds).contains(outline)
        x, y = truth.xy(*np.nonzero(np.isfinite(truth.read(1))))
        assert exact_extract(truth, river, "sum", output="pandas")["sum"][0] < 0.01
    shapely.prepare(outline)
    assert outline.contains(shapely.box(x - 49, y - 49, x + 49, y + 49)).all()


@pytest.mark.parametrize("year", LAYOUTS)
@pytest.mark.parametrize("level", ["district", "street"])
def test_the_sexes_add_up_and_are_known_where_the_total_is(city, level, year):
    table = pd.read_csv(city / f"{level}_counts_{year}.csv", index_col=0)
    np.testing.assert_array_equal(table.female + table.male, table.iloc[:, 0])
    assert (table.female / table.male).std() > 0.02


@pytest.mark.parametrize("year", LAYOUTS)
def test_the_product_keeps_the_districts_but_knows_nothing_of_streets(city, year):
    districts = read_counts(city / f"district_counts_{year}.csv")
    with rasterio.open(city / f"product_{year}.tif") as product:
        assert product.crs != GRID_CRS
        assert product.res == (100, 100)
        streets = read_streets(city, year).to_crs(product.crs)
        streets["found"] = exact_extract(product, streets, "sum", output="pandas")["sum"].to_numpy()
    np.testing.assert_allclose(streets.groupby("district")["found"].sum(), districts, rtol=0.05)
    assert (streets["found"] / streets["count"] - 1).abs().median() > 0.1


def test_the_seed_decides_the_city(city, tmp_path):
    truth = read_band(city / "truth_2020.tif")
    write_city(tmp_path, seed=1)
    assert not np.array_equal(read_band(tmp_path / "truth_2020.tif"), truth, equal_nan=True)
    write_city(tmp_path, seed=0)
    np.testing.assert_array_equal(read_band(tmp_path / "truth_2020.tif"), truth)
    assert len(read_streets(tmp_path, 2020)) == 114


def test_the_city_has_the_same_bytes_whenever_it_is_written(city, tmp_path):
    write_city(tmp_path)
    files = [{path.name: path.read_bytes() for path in each.iterdir()} for each in (city, tmp_path)]
    assert files[0].keys() == files[1].keys()
    assert not [name for name in files[0] if files[0][name] != files[1][name]]
    years_since_1900, month, day = files[0]["streets_2010.dbf"][1:4]
    assert (1900 + years_since_1900, month, day) == (2021, 1, 1)
