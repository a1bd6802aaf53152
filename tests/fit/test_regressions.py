"""The four regressions against mgwr, scipy and least squares on the whole weight matrix."""

import math
import tracemalloc

import geopandas as gpd
import libpysal
import numpy as np
import pytest
from builders.fits import fit_and_predict
from builders.geodata import X, Y, box, north_up, read_band, write_raster
from builders.studies import prepare_units
from mgwr.diagnostics import get_CV
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from censusgrid.methods.regressions.fitting import CoefficientField
from censusgrid.methods.regressions.local import Observations, best_bandwidth

REGRESSIONS = ["ols", "gwr", "nngwr", "anngwr"]
KERNEL = {"fixed": True, "kernel": "gaussian", "n_jobs": 1}


@pytest.fixture(scope="module")
def georgia():
    table = gpd.read_file(libpysal.examples.get_path("G_utm.shp"))
    columns = ["X", "Y"], ["PctRural", "PctPov", "PctBlack"], "PctBach"
    return [table[each].to_numpy(float) for each in columns]


def landscape(zones=300, layers=3, seed=0):
    """Slopes that change sign from west to east."""
    random = np.random.default_rng(seed)
    centres, rows = random.uniform(0, 1e5, (zones, 2)), random.gamma(2, 5, (zones, layers))
    slopes = 1 + 2 * np.sin(centres[:, :1] / 2e4 + np.arange(layers))
    return centres, rows, (40 + (rows * slopes).sum(axis=1) + random.normal(0, 5, zones)).clip(0)


def weighted_problem(centres, rows, target, at, bandwidth):
    root = np.exp(-0.5 * (cdist(centres[[at]], centres)[0] / bandwidth) ** 2)
    return np.column_stack([np.ones(len(rows)), rows]) * root[:, None], target * root


@pytest.mark.parametrize("sigma", [40e3, 130e3, 1e6])
def test_gwr_gives_the_coefficients_and_left_out_error_of_mgwr(georgia, sigma):
    centres, rows, target = georgia
    theirs = GWR(centres, target[:, None], rows, sigma, **KERNEL).fit()
    observed, bandwidth = Observations.of(*georgia), sigma * math.sqrt(2)
    np.testing.assert_allclose(observed.weighted(bandwidth), theirs.params, rtol=1e-6, atol=1e-8)
    error = observed.left_out_error(bandwidth, np.arange(len(rows)))
    assert error == pytest.approx(get_CV(theirs), rel=1e-6)


def test_the_search_finds_the_bandwidth_of_mgwr(georgia):
    centres, rows, target = georgia
    sigma = Sel_BW(centres, target[:, None], rows, **KERNEL).search(criterion="CV", tol=1e-4)
    assert best_bandwidth(Observations.of(*georgia)) == pytest.approx(sigma * 2**0.5, rel=0.05)


def test_ols_is_least_squares(georgia):
    expected = np.linalg.lstsq(*weighted_problem(*georgia, 0, np.inf))[0]
    np.testing.assert_allclose(Observations.of(*georgia).ordinary()[0], expected, rtol=1e-7)


@pytest.mark.parametrize("layers", [1, 6])
def test_nngwr_is_nnls_point_by_point(layers):
    data = landscape(layers=layers)
    expected = np.array([nnls(*weighted_problem(*data, at, 15e3))[0] for at in range(300)])
    assert 0 < (expected == 0).mean() < 0.7
    np.testing.assert_allclose(Observations.of(*data).non_negative(15e3), expected, atol=1e-6)


def test_anngwr_takes_the_widest_kernel_that_needs_no_constraint():
    centres, rows, target = landscape(layers=1)
    # Reversed, the target has nothing to do with the layer, and slopes take either sign.
    data, bandwidths = (centres, rows, target[::-1]), [20e3 / 1.25**step for step in range(8)]
    expected, taken = [], []
    for at in range(300):
        problems = [weighted_problem(*data, at, each) for each in bandwidths]
        free = [(np.linalg.lstsq(*problem)[0] >= 0).all() for problem in problems]
        taken.append(free.index(True) if any(free) else -1)
        expected.append(nnls(*problems[taken[-1]])[0])
    assert {-1, 0, 1, 2} <= set(taken)
    found = Observations.of(*data).non_negative(20e3, max_shrink=1.25**7 * (1 - 1e-12))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("solve", [Observations.weighted, Observations.non_negative])
def test_a_locally_constant_layer_gets_no_slope_there(solve):
    centres, rows, target = landscape()
    centres[150:, 0] += 1e6
    rows[:150, 1] = 7
    found = solve(Observations.of(centres, rows, target), 2e4)
    without = solve(Observations.of(centres[:150], rows[:150, [0, 2]], target[:150]), 2e4)
    np.testing.assert_allclose(found[:150], np.insert(without, 2, 0, axis=1), atol=1e-6)
    assert found[150:, 2].any()


def test_more_layers_than_zones_give_the_smallest_slopes_that_fit():
    centres, rows, target = landscape(zones=9, layers=40)
    rows[:, 1] = 100 - rows[:, 0]
    standard = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    expected = np.linalg.lstsq(standard, target - target.mean(), rcond=1e-8)[0] / rows.std(axis=0)
    observed = Observations.of(centres, rows, target)
    np.testing.assert_allclose(observed.weighted(1e5)[:, 1:], [expected] * 9, atol=1e-4)
    assert (observed.non_negative(1e5) >= 0).all()


def test_without_layers_gwr_is_a_weighted_mean_and_a_remote_zone_is_scored_by_its_nearest():
    centres, target = np.array([[0.0, 0], [1000, 0], [1e7, 0]]), np.array([10.0, 20, 50])
    observed = Observations.of(centres, np.empty((3, 0)), target)
    weight = 1 / (1 + math.e)
    expected = [[10 + 10 * weight], [20 - 10 * weight], [50]]
    np.testing.assert_allclose(observed.weighted(1000), expected)
    assert observed.left_out_error(1000, np.array([2])) == pytest.approx(30**2)


def test_many_zones_need_no_square_matrix_and_any_threads_give_the_same_bits():
    data = landscape(zones=6000, layers=1)
    tracemalloc.start()
    found = Observations.of(*data).weighted(3e4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2
    np.testing.assert_equal(found, Observations.of(*data, threads=2).weighted(3e4))
    np.testing.assert_allclose(found[77], np.linalg.lstsq(*weighted_problem(*data, 77, 3e4))[0])


def test_coefficients_are_spread_by_inverse_distance_and_kept_at_the_centres():
    centres, coefficients, _ = landscape()
    points = np.random.default_rng(1).uniform(-2e4, 1.2e5, (5000, 2))
    distance = cdist(points, centres)
    weights = (1 / distance - 1 / (1.1 * np.sort(distance)[:, 11, None])).clip(0) ** 2
    field = CoefficientField(centres, coefficients, 12)
    expected = weights @ coefficients / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(field.at(points), expected)
    np.testing.assert_allclose(field.at(centres), coefficients, rtol=1e-6)


def strips(folder, lights, counts, **settings):
    """Units of two cells each, in a row."""
    write_raster(folder / "lights.tif", np.float32([lights]), north_up(X, Y + 100, 100))
    shapes = [box(200 * at, 0, 200 * at + 200, 100) for at in range(len(counts))]
    covariates = {"lights": {"kind": "raster", "path": "lights.tif"}}
    return prepare_units(folder, shapes, counts=list(counts), covariates=covariates, **settings)


@pytest.mark.parametrize("method", REGRESSIONS)
def test_people_who_follow_a_layer_are_put_back_in_their_cells(tmp_path, method):
    lights = np.random.default_rng(0).integers(0, 50, 24)
    people = 4 + 3 * lights
    prepared = strips(tmp_path, lights, people.reshape(-1, 2).sum(axis=1))
    np.testing.assert_allclose(read_band(prepared.write(method)[2020][100])[1], people, rtol=1e-4)
    diagnosis = fit_and_predict(prepared, method)[0].findings.of_year(2020)
    assert (diagnosis.rows, diagnosis.test_r2) == (12, pytest.approx(1))


@pytest.mark.parametrize("method", REGRESSIONS)
def test_only_the_constrained_stay_above_zero_on_a_layer_with_negative_values(tmp_path, method):
    lights = np.array([-30, 10, -5, -3, 0, 2, 3, 9, 10, 12, 20, 30])
    prepared = strips(tmp_path, lights, [0, 1, 20, 50, 80, 200], regressions={"bandwidth": 900})
    result, density = fit_and_predict(prepared, method)
    assert (density.min() >= 0) == (method in ("nngwr", "anngwr"))
    assert density[1] > density[0]
    settings = result.findings.of_year(2020).settings
    assert settings == ({} if method == "ols" else {"bandwidth": 900})
