"""The articles' covariates, for the made-up town and from the stand-ins for the services."""

import geopandas as gpd
import numpy as np
import open_services
import pytest
import rasterio
import shapely
from derived_town import read_all
from open_services import TOWN, write_town

from censusgrid.config.loading import load_study, read_settings
from censusgrid.layout import shipped
from censusgrid.pipeline import prepare


def predictors(name, folder, server):
    path = shipped("config") / "examples" / f"{name}.yaml"
    assert load_study(path).name == name
    open_services.install(server)
    settings = read_settings(path)
    layers = {key: settings.get(key) for key in ("covariates", "mask")}
    prepared = prepare(load_study(write_town(folder, server, **layers)[0]), folder)
    year = prepared.years[2020]
    return read_all(year.covariates, year.partition.grid)


def assert_everywhere(values, expected):
    assert [np.nanmin(values), np.nanmax(values)] == pytest.approx([expected] * 2, abs=2e-3)


def test_nanjing_needs_only_the_census(tmp_path, server):
    layers = predictors("nanjing", tmp_path, server)
    assert len(layers) == 23
    for name, value in {"vegetation.nirv": 0.6 * 0.4, "lst": 26.85, "lights.cnli": 1}.items():
        assert_everywhere(layers[name], value)


def test_beijing_needs_also_a_photograph_and_places(tmp_path, server):
    own, random = tmp_path / "beijing", np.random.default_rng(0)
    own.mkdir()
    transform = rasterio.transform.from_bounds(*TOWN, 80, 40)
    with rasterio.open(
        own / "iss_night.tif", "w", "GTiff", 80, 40, 3, "EPSG:4326", transform, "uint8"
    ) as photograph:
        photograph.write(random.integers(0, 256, (3, 40, 80), np.uint8))
    places = shapely.points(random.uniform(TOWN[:2], TOWN[2:], (40, 2)))
    categories = {"category": ["residence", "dining", "health", "park"] * 10}
    gpd.GeoDataFrame(categories, geometry=places, crs=4326).to_file(own / "pois.gpkg")

    layers = predictors("beijing_25m", tmp_path, server)
    assert len(layers) == 6
    assert np.nanmedian(layers["height"]) == pytest.approx(9000 / 2000)
    # The clear scene's red is 0.075 and its near infrared 0.35.
    with rasterio.open(tmp_path / "results/covariates/index/2020.tif") as index:
        assert_everywhere(index.read(1), 0.275 / 0.425)
