"""Kriged values against PyKrige's, for the same variogram and the same neighbours."""

from typing import get_args

import numpy as np
import pytest
from builders.geodata import CRS, box
from builders.studies import prepare_units
from builders.towns import random_town
from pykrige.ok import OrdinaryKriging

from censusgrid.config.methods import Stepwise
from censusgrid.kriging.residuals import add_residuals
from censusgrid.kriging.solvers import REACH, ScatteredKriging, krige_nested
from censusgrid.kriging.variogram import Variogram, variogram_of_rasters

VARIOGRAMS = [
    Variogram(3.0, 2500.0, 1.0),
    Variogram(999.0, 60_000.0, 1.0),
    Variogram(3.0, 1200.0, 1.0, "spherical"),
    Variogram(3.0, 2500.0, 0.1, "gaussian"),
    Variogram(3.0, 900.0, 1.0, "linear"),
    Variogram(3.0, 900.0, 0.5, "power", 1.6),
]
MODELS = get_args(Stepwise.model_fields["variogram"].annotation)


def pykrige(points, values, variogram, x, y):
    if len(values) == 1:
        return np.full(len(x), values[0])
    sill, reach, exponent = variogram.partial_sill, variogram.range, variogram.exponent
    parameters = {
        "linear": {"slope": sill / reach},
        "power": {"scale": sill / reach**exponent, "exponent": exponent},
    }.get(variogram.model, {"psill": sill, "range": reach})
    kriging = OrdinaryKriging(
        *points.T,
        values,
        variogram_model=variogram.model,
        variogram_parameters=parameters | {"nugget": variogram.nugget},
        exact_values=False,
    )
    return np.asarray(kriging.execute("points", x, y)[0])


def pykrige_children(residuals, factor, size, variogram):
    """The 37 nearest cells of an endless grid are those within √10 cells."""
    known = np.argwhere(np.isfinite(residuals))
    children = np.zeros(np.multiply(residuals.shape, factor))
    for parent in known:
        near = known[((known - parent) ** 2).sum(axis=1) <= 10]
        row, column = np.indices((factor, factor)).reshape(2, -1) + factor * parent[:, None]
        x, y = (np.array([column, row]) + 0.5) * size / factor
        points = (near[:, ::-1] + 0.5) * size
        children[row, column] = pykrige(points, residuals[*near.T], variogram, x, y)
    return children


def rough_field(shape, holes, seed=0):
    random = np.random.default_rng(seed)
    values = 50 + random.normal(size=shape).cumsum(axis=0) + random.normal(size=shape)
    return np.where(random.random(shape) < holes, np.nan, values)


@pytest.mark.parametrize("variogram", VARIOGRAMS)
@pytest.mark.parametrize("factor", [2, 5])
@pytest.mark.parametrize("holes", [0, 0.3, 0.93])
def test_nested_kriging_inside_at_edges_and_at_holes(variogram, factor, holes):
    residuals = rough_field((9, 11), holes)
    found = krige_nested(np.pad(residuals, REACH, constant_values=np.nan), factor, 500, variogram)
    expected = pykrige_children(residuals, factor, 500, variogram)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.nanstd(residuals))


@pytest.mark.parametrize(("window_cells", "model"), [(10, "exponential"), (25, "spherical")])
def test_nested_kriging_reaches_across_windows(tmp_path, window_cells, model):
    """The smaller windows are narrower than the stencil's reach, and some are in no tile."""
    shape = box(0, 0, 6000, 5000) - box(1900, 1900, 4100, 3100)
    grid = {"crs": CRS, "resolutions": [500, 100]}
    year = prepare_units(tmp_path, [shape], window_cells, grid=grid).years[2020]
    partition, extent = year.partition, year.partition.grid.extent
    residuals = rough_field((10, 12), 0.1) - 50
    residuals[4:6, 4:8] = np.nan
    trend = {
        window: {
            "density": np.zeros(len(partition.pieces(window).cell)),
            "residual": residuals[extent(500).overlap(partition.grid.frame(window, 500))],
        }
        for window in partition.grid.windows
    }
    assert len(trend) > 4
    kriged = add_residuals(
        partition, year.census.known_counts(), trend, None, 100, partition.grid.windows, model
    )

    sample = partition.grid.windows[:: -(-len(trend) // 16)]
    variogram = variogram_of_rasters((trend[window]["residual"] for window in sample), 500, model)
    expected = pykrige_children(residuals, 5, 500, variogram)
    for window, arrays in kriged.stream():
        part = expected[extent().overlap(partition.grid.frame(window))].flat[
            partition.pieces(window).cell
        ]
        np.testing.assert_allclose(arrays["density"], part, atol=1e-6 * np.nanstd(residuals))


def pykrige_by_anchor(points, values, variogram, anchors, anchor, x, y):
    expected = np.empty(len(x))
    for index in np.unique(anchor):
        near, own = np.argsort(np.hypot(*(points - anchors[index]).T))[:32], anchor == index
        expected[own] = pykrige(points[near], values[near], variogram, x[own], y[own])
    return expected


@pytest.mark.parametrize("variogram", VARIOGRAMS)
@pytest.mark.parametrize("number", [1, 2, 20, 200])
def test_scattered_kriging(variogram, number):
    random = np.random.default_rng(number)
    points, values = random.uniform(4e6, 4.02e6, (number, 2)), random.normal(size=number)
    anchors, anchor = random.uniform(4e6, 4.02e6, (7, 2)), random.integers(1, 7, 500)
    x, y = (anchors[anchor] + random.normal(0, 800, (500, 2))).T
    x[0], y[0] = points[0]
    found = ScatteredKriging(points, values, variogram).predict(anchors, anchor, x, y)
    expected = pykrige_by_anchor(points, values, variogram, anchors, anchor, x, y)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_residuals_of_zones_are_kriged_from_their_centroids(tmp_path, model):
    town = random_town(tmp_path, streets=50, covariates={})
    year = town.prepare().years[2020]
    centroids = town.streets[2020].centroid.get_coordinates().to_numpy()
    residuals = np.sin(centroids[:, 0] / 900)
    residuals[5] = np.nan
    known, pieces = np.isfinite(residuals), year.partition.pieces(0, 500)
    trend = {0: {"density": np.ones(len(pieces.cell))}}
    kriged = add_residuals(
        year.partition, year.census.known_counts(), trend, residuals, 500, [0], model
    )
    found = kriged.collect()

    given = centroids[known], residuals[known]
    variogram = ScatteredKriging(*given, model).variogram
    assert kriged.variogram.model == model
    expected = pykrige_by_anchor(*given, variogram, centroids, pieces.unit, *pieces.centres())
    np.testing.assert_allclose(found[0]["density"], 1 + expected, atol=1e-6 * np.nanstd(residuals))


def test_points_that_coincide_are_averaged():
    kriging = ScatteredKriging(np.zeros((2, 2)), np.array([1.0, 3.0]))
    assert kriging.predict(np.zeros((1, 2)), np.array([0]), *np.ones((2, 1))) == pytest.approx(2)
