"""What the stepwise methods choose and learn, on towns whose people follow `lights`."""

import numpy as np
import pytest
import shapely
from builders.geodata import (
    CRS,
    X,
    Y,
    box,
    north_up,
    placed,
    read_band,
    write_features,
    write_raster,
)
from builders.studies import prepare_units
from builders.towns import random_town

from censusgrid.config.methods import BASELINE, METHODS
from censusgrid.methods import task


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    town = random_town(folder, streets=60, years=(2010, 2020), awkward=False, mask=None)
    for seed in range(3):
        values = np.random.default_rng(seed).random((8, 10))
        write_raster(folder / f"{seed}.tif", values, north_up(X, Y + 4000, 500))
        town.settings["covariates"][f"idle{seed}"] = {"kind": "raster", "path": f"{seed}.tif"}
    return town


@pytest.fixture
def findings(monkeypatch):
    """Of every step that the pipeline fits."""
    steps, fit = [], task.fit

    def recording(method, task):
        result = fit(method, task)
        steps.append(result.findings)
        return result

    monkeypatch.setattr(task, "fit", recording)
    return steps


def selected(diagnosis):
    return {each.covariate for each in diagnosis.importances if each.selected}


def test_each_step_ranks_lights_first_and_keeps_those_above_the_limit(town, findings):
    town.prepare(stepwise={"trees": 32}).counts("rf")
    assert [step.resolution for step in findings] == [1000, 500, 100]
    for fit in (step.of_year(2020) for step in findings):
        ranked = sorted(fit.importances, key=lambda each: -each.percent)
        assert ranked[0].covariate == "lights"
        expected = [place < 3 or each.percent > 5 for place, each in enumerate(ranked)]
        assert [each.selected for each in ranked] == expected
    first = findings[0].of_year(2020)
    assert first.train_r2 > first.test_r2 > 0.6


def test_settings_per_step_repeat_their_last_value(town, findings):
    town.prepare(stepwise={"trees": 4, "keep": [5, 2], "split_size": [4, 9, 1]}).counts("rf")
    fits = [step.of_year(2010) for step in findings]
    assert [len(selected(fit)) for fit in fits] == [5, 2, 2]
    assert [fit.settings["split_size"] for fit in fits] == [4, 2, 1]


@pytest.mark.parametrize(
    ("pool", "first_step"), [(True, [([2010, 2020], 120)]), (False, [([2010], 60), ([2020], 60)])]
)
def test_years_are_pooled_at_the_first_step_only(town, findings, pool, first_step):
    town.prepare(stepwise={"trees": 4, "pool_years": pool}).counts("mlr")
    first, second = (
        [fit for step in findings if step.resolution == size for fit in step.diagnoses]
        for size in (1000, 500)
    )
    assert [(fit.years, fit.rows) for fit in first] == first_step
    assert [fit.years for fit in second] == [[2010], [2020]]


def test_a_fit_sees_no_more_rows_than_the_sample(town, findings):
    grid = {"crs": CRS, "resolutions": [200, 100]}
    town.prepare(grid=grid, stepwise={"trees": 4, "sample": 100}).counts("mlr")
    assert all(70 < step.of_year(2020).rows <= 100 for step in findings)


def test_the_search_prefers_more_trees_and_seeing_the_one_good_covariate(town, findings):
    stepwise = {"trees": 8, "keep": 6, "search": {"trees": [2, 30], "split_size": [1, 6]}}
    town.prepare(grid={"crs": CRS, "resolutions": [500]}, stepwise=stepwise).counts("rf")
    settings = findings[0].of_year(2020).settings
    assert (settings["trees"], settings["split_size"]) == (30, 6)


def test_the_search_finds_the_bandwidth_at_which_points_tell_most(tmp_path, findings):
    random = np.random.default_rng(0)
    corners = 400 * np.indices((8, 8)).reshape(2, -1).T
    shops = random.integers(1, 30, len(corners))
    places = np.repeat(corners + 200, shops, axis=0)
    write_features(tmp_path / "shops.gpkg", placed(shapely.points(places)))
    prepare_units(
        tmp_path,
        [box(*corner, *(corner + 400)) for corner in corners],
        counts=100 * shops,
        covariates={"shops": {"kind": "density", "path": "shops.gpkg"}},
        stepwise={"trees": 8, "search": {"bandwidth": [2500, 150, 1000]}},
    ).counts("rf")
    assert [step.of_year(2020).settings["bandwidth"] for step in findings] == [150, 150]


@pytest.fixture
def lit_squares(tmp_path):
    """Units whose people are exactly a linear function of lights, and that truth per cell."""
    random = np.random.default_rng(0)
    lights = random.random((24, 24)) + np.kron(random.random((6, 6)), np.ones((4, 4)))
    truth = 3 + 20 * lights
    write_raster(tmp_path / "lights.tif", lights, north_up(X, Y + 2400, 100))
    corners = [(x, 2000 - y) for y in range(0, 2400, 400) for x in range(0, 2400, 400)]
    prepared = prepare_units(
        tmp_path,
        [box(x, y, x + 400, y + 400) for x, y in corners],
        counts=truth.reshape(6, 4, 6, 4).sum((1, 3)).ravel(),
        covariates={"lights": {"kind": "raster", "path": "lights.tif"}},
        weighted={"by": "lights"},
    )
    return prepared, truth


@pytest.mark.parametrize("method", ["mlr", "mlrk"])
def test_a_linear_truth_is_recovered_cell_by_cell(lit_squares, method):
    prepared, truth = lit_squares
    np.testing.assert_allclose(read_band(prepared.write(method)[2020][100]), truth, rtol=1e-4)


@pytest.mark.parametrize(
    "method", [name for name in METHODS if name not in (BASELINE, "pycnophylactic")]
)
def test_every_method_beats_the_baseline_given_a_good_covariate(lit_squares, method):
    prepared, truth = lit_squares
    own, even = (read_band(prepared.write(name)[2020][100]) for name in (method, BASELINE))
    assert abs(own - truth).sum() < 0.7 * abs(even - truth).sum()


def test_the_order_of_covariates_in_the_config_changes_nothing(town):
    backwards = dict(reversed(town.settings["covariates"].items()))
    one, other = (
        town.prepare(**changes).counts("rfrk") for changes in ({}, {"covariates": backwards})
    )
    np.testing.assert_equal(one, other)
