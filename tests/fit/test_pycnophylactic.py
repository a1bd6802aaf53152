"""Tobler's surface, against tobler, a general optimiser and a case solved by hand."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from builders.fits import fit_and_predict
from builders.geodata import CRS, box, read_band, write_features
from builders.studies import piece_table, prepare_units
from scipy.optimize import nnls

GRID = {"crs": CRS, "resolutions": [100]}


def surface(folder, shapes, counts, method="pycnophylactic", **settings):
    prepared = prepare_units(folder, shapes, counts=counts, grid=GRID, **settings)
    return read_band(prepared.write(method)[2020][100])


def squares(counts, edge):
    """Units of `edge` cells, laid out as `counts` is."""
    metres, rows = 100 * edge, len(counts)
    corners = [(x * metres, (rows - y - 1) * metres) for y, x in np.ndindex(counts.shape)]
    return [box(x, y, x + metres, y + metres) for x, y in corners], counts.ravel()


def apart(one, other):
    return np.nansum(abs(one - other)) / 2 / np.nansum(other)


def test_it_agrees_with_tobler(tmp_path):
    from tobler.pycno.pycno import pycno

    # tobler holds the raster's rim at the mean density, so the outer units have just that.
    counts = np.pad([[1500.0, 700], [600, 1200]], 2, constant_values=1000)
    shapes, people = squares(counts, 5)
    units = gpd.GeoDataFrame({"people": people}, geometry=shapes, crs=CRS)
    theirs = pycno(units, "people", 100, converge=5, verbose=False)[0]
    ours, even = (surface(tmp_path, shapes, people, each) for each in ("pycnophylactic", "areal"))
    np.testing.assert_allclose(ours, theirs, rtol=0.02)
    assert apart(ours, theirs) < 0.002 < 0.01 < apart(even, theirs)


def test_it_is_the_smoothest_surface_that_is_nowhere_negative(tmp_path):
    counts = np.array([[5000.0, 30, 200], [0, 900, 10]])
    write_features(tmp_path / "water.gpkg", [box(100, 600, 700, 800)])
    ours = surface(tmp_path, *squares(counts, 5), mask={"path": "water.gpkg"})

    dry = np.ones((10, 15))
    dry[2:4, 1:7] = 0
    cells = np.eye(150).reshape(10, 15, -1)
    steps = [np.diff(cells, axis=axis).reshape(-1, 150) for axis in (0, 1)]
    sums = (cells * dry[..., None]).reshape(2, 5, 3, 5, -1).sum((1, 3)).reshape(6, -1)
    matrix = np.vstack([1e4 * sums, *steps])
    best = nnls(matrix, np.pad(1e4 * counts.ravel(), (0, len(matrix) - 6)))[0].reshape(10, 15)
    assert (best[:, 5:] == 0).sum() > 10
    np.testing.assert_allclose(ours, best * dry, atol=0.05)


@pytest.mark.parametrize(("max_cells", "tolerance"), [(10**6, 1e-3), (500, 1e-2)])
def test_two_wide_units_converge_to_parabolas(tmp_path, max_cells, tolerance):
    shapes = [box(0, 0, 20_000, 2000), box(20_000, 0, 40_000, 2000)]
    settings = {"pycnophylactic": {"max_cells": max_cells}, "window_cells": 48}
    ours = surface(tmp_path, shapes, [12_000, 4000], **settings)
    # Flat at both ends, 2 people a cell at the border, and means of 3 and 1.
    x = (np.arange(400) + 0.5) / 200 - 1
    exact = 2 - 1.5 * x * (2 - abs(x))
    np.testing.assert_allclose(ours, np.tile(exact, (20, 1)), atol=3 * tolerance)


def test_a_large_study_is_solved_on_no_more_cells_than_allowed(tmp_path):
    shapes, counts = squares(np.array([[1, 2], [3, 4]]), 60)
    prepared = prepare_units(tmp_path, shapes, counts=counts, pycnophylactic={"max_cells": 400})
    fitted, _ = fit_and_predict(prepared, "pycnophylactic")
    assert np.isfinite(fitted.models[2020].means).sum() == 400


@pytest.mark.parametrize("max_cells", [10**6, 100])
def test_a_crowded_unit_within_a_cell_does_not_drain_the_unit_around_it(tmp_path, max_cells):
    prison = box(1040, 1040, 1050, 1050)
    shapes = [box(0, 0, 2100, 2100) - prison, prison]
    settings = {"counts": [44_100, 100], "pycnophylactic": {"max_cells": max_cells}}
    prepared = prepare_units(tmp_path, shapes, **settings)
    pieces = piece_table(prepared.years[2020], prepared.counts("pycnophylactic")[2020])
    around = pieces.query("unit == 'u0'")
    assert pieces.query("unit == 'u1'").people.tolist() == pytest.approx([100])
    assert around.people.min() > 50
    assert around.people.max() < 300


def test_an_island_gets_its_share_by_area(tmp_path):
    town = shapely.union(box(1000, 0, 1900, 1000), box(2500, 0, 2600, 1000))
    ours = surface(tmp_path, [box(0, 0, 1000, 1000), town], [100, 5000])
    np.testing.assert_allclose(ours[:, 25], 50, rtol=1e-5)
