"""Coefficients, uncorrected densities and residuals from the real DAG, checked on each other."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import censusgrid_run, write_config
from builders.studies import settings_of_units
from rio_cogeo import cog_validate

METHODS = ["gwr", "blend"]
UNITS, CELLS = 14, 50
"""In a row long enough for two tiles."""
RANDOM = np.random.default_rng(0)
LIGHTS = (RANDOM.uniform(-4, 4, (UNITS, CELLS)) + RANDOM.uniform(-5, 30, (UNITS, 1))).ravel()
COUNTS = np.round(LIGHTS.clip(0).reshape(UNITS, -1).sum(axis=1) * np.linspace(1, 4, UNITS))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_raster(folder / "lights.tif", np.float32([LIGHTS]), north_up(X, Y + 100, 100))
    settings = settings_of_units(
        folder,
        [box(100 * CELLS * at, 0, 100 * CELLS * (at + 1), 100) for at in range(UNITS)],
        COUNTS,
        ids=[f"u{at:02}" for at in range(UNITS)],
        grid={"crs": CRS, "resolutions": [100], "tile_cells": 100},
        covariates={"lights": {"kind": "raster", "path": "lights.tif"}},
        methods=[*METHODS, "pycnophylactic"],
        pycnophylactic={"max_cells": 100},
        blend={"members": 1},
        validation={"methods": []},
        uncorrected=True,
    )
    censusgrid_run(write_config(folder, settings), folder, "--cores", "1")
    assert len(list(folder.glob("work/methods/gwr/all/100m/2020/sums-*.windows"))) == 2
    return folder / "results"


def table(results, name, method):
    return pd.read_csv(results / f"tables/{name}.csv").query("method == @method")


def test_coefficients_times_layers_are_the_uncorrected_density(results):
    path = results / "coefficients/gwr/2020.tif"
    assert list(results.glob("coefficients/*/*")) == [path]
    assert cog_validate(path, quiet=True)[0]
    with rasterio.open(path) as raster:
        assert raster.descriptions == ("intercept", "lights")
        intercept, slope = raster.read()[:, 0]
    density = read_band(results / "uncorrected/gwr/2020.tif")[0]
    np.testing.assert_allclose(density, intercept + slope * LIGHTS, atol=0.01)
    assert density.min() < 0
    assert slope[-1] > 2 * slope[0]


@pytest.mark.parametrize("method", METHODS)
def test_residuals_are_the_census_less_the_uncorrected_density(results, method):
    density = read_band(results / f"uncorrected/{method}/2020.tif").reshape(UNITS, CELLS).mean(1)
    rows, area = table(results, "residuals", method), CELLS / 100
    assert list(rows.id) == [f"u{at:02}" for at in range(UNITS)]
    np.testing.assert_allclose(rows.census, COUNTS)
    np.testing.assert_allclose(rows.predicted, density * area, rtol=1e-4)
    np.testing.assert_allclose(rows.residual, COUNTS / area - density, atol=0.05)
    assert (rows.predicted.sum() == pytest.approx(COUNTS.sum(), rel=1e-5)) == (method == "blend")

    overall = table(results, "moran", method).squeeze()
    assert overall.rmse == pytest.approx(np.sqrt(np.mean(rows.residual**2)), rel=1e-4)
    assert overall.moran_i == pytest.approx(rows.local_i.sum() / (UNITS - 1), abs=1e-5)


def test_the_error_of_interpolating_toblers_surface_is_no_residual(results):
    density = read_band(results / "uncorrected/pycnophylactic/2020.tif")
    assert density.sum() / 100 == pytest.approx(COUNTS.sum(), rel=0.01)
    for name in ("moran", "residuals"):
        assert table(results, name, "pycnophylactic").empty
