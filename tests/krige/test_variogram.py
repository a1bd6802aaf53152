import numpy as np
import pytest
from pykrige import OrdinaryKriging
from pykrige.variogram_models import exponential_variogram_model
from scipy.spatial.distance import pdist, squareform

from censusgrid.kriging.solvers import ScatteredKriging
from censusgrid.kriging.variogram import fit_variogram, variogram_of_rasters

KNOWN = [3.0, 900.0, 1.0]
LAGS = np.arange(100.0, 700, 100)


def curve(variogram, lags=LAGS):
    parameters = [variogram.partial_sill, variogram.range, variogram.nugget]
    return exponential_variogram_model(parameters, lags)


def fields(points, number):
    covariance = (
        4 - exponential_variogram_model(KNOWN, squareform(pdist(points))) + np.eye(len(points))
    )
    draws = np.random.default_rng(0).normal(size=(len(points), number))
    return (np.linalg.cholesky(covariance) @ draws).T


def test_an_exact_curve_gives_its_parameters():
    lags = np.arange(50.0, 1500, 50)
    found = fit_variogram(lags, exponential_variogram_model(KNOWN, lags), np.full(len(lags), 100))
    assert [found.partial_sill, found.range, found.nugget] == pytest.approx(KNOWN, rel=0.1)


@pytest.mark.parametrize(
    ("model", "parameters"),
    [("spherical", KNOWN), ("gaussian", KNOWN), ("linear", [0.002, 1]), ("power", [0.1, 0.5, 1])],
)
def test_the_other_models_follow_their_exact_curves(model, parameters):
    lags = np.arange(50.0, 1500, 50)
    exact = OrdinaryKriging.variogram_dict[model](parameters, lags)
    found = fit_variogram(lags, exact, np.full(len(lags), 100), model)
    np.testing.assert_allclose(found.semivariance(lags), exact, rtol=0.08)


def test_rasters_with_holes_give_the_variogram_they_were_drawn_from():
    rasters = fields(100.0 * np.indices((25, 25)).reshape(2, -1).T, 40).reshape(-1, 25, 25)
    rasters[:, 5:9, 3:20] = np.nan
    found = variogram_of_rasters(rasters, 100)
    np.testing.assert_allclose(curve(found), exponential_variogram_model(KNOWN, LAGS), rtol=0.06)


def test_scattered_points_give_the_variogram_they_were_drawn_from():
    points = np.random.default_rng(1).uniform(0, 7000, (1500, 2))
    found = ScatteredKriging(points, fields(points, 1)[0]).variogram
    np.testing.assert_allclose(curve(found), exponential_variogram_model(KNOWN, LAGS), rtol=0.15)


@pytest.mark.parametrize("raster", [np.zeros((5, 5)), np.full((5, 5), np.nan), np.ones((1, 1))])
def test_nothing_to_fit_still_gives_a_solvable_system(raster):
    system = variogram_of_rasters([raster], 100).system(np.array([[0.0, 0], [0, 0], [100, 0]]))
    assert np.linalg.cond(system) < 1e6
