"""The public functions, against answers worked by hand, and their messages."""

import subprocess
import sys
from typing import ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from builders.geodata import CRS, X, Y, box
from builders.runs import write_config
from builders.studies import settings_of_units
from builders.towns import random_town
from sklearn.linear_model import LogisticRegression, Ridge
from tobler.area_weighted import area_interpolate

import censusgrid as cg


def frame(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=CRS)


def array(values, size=100, crs=CRS, left=X, bottom=Y):
    rows, columns = np.shape(values)
    y, x = bottom + size * (np.arange(rows)[::-1] + 0.5), left + size * (np.arange(columns) + 0.5)
    return xr.DataArray(np.asarray(values, float), {"y": y, "x": x}).rio.write_crs(crs)


UNITS = frame([box(0, 0, 200, 100), box(200, 0, 400, 100)], people=[20, 40])
WEIGHTS = array([[1, 3, 1, 1], [9, 9, 9, 9]], bottom=Y - 100)
BY_WEIGHT = {"method": "weighted", "weighted": {"by": "w"}}


def first_row(grid):
    return grid.sel(y=Y + 50).values[..., :4]


@pytest.mark.parametrize(
    "layer",
    [
        WEIGHTS,
        WEIGHTS.sortby("y").transpose(),
        WEIGHTS.astype("int16").expand_dims(band=[1]),
        WEIGHTS.astype("float16"),
        WEIGHTS.where(WEIGHTS.x < X + 300, 250).astype("uint8").assign_attrs(nodata=250),
        {"kind": "count", "path": WEIGHTS},
        frame([box(0, 0, 25, 100), box(100, 0, 175, 100), box(250, 0, 350, 100)]).to_crs(4326),
    ],
    ids=["array", "turned", "integers", "halves", "nodata", "settings", "polygons"],
)
@pytest.mark.filterwarnings("ignore:.*had no data")
def test_a_layer_in_any_form_shares_out_the_counts(layer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = UNITS.copy()
    grid = cg.disaggregate(UNITS, "people", {"w": layer}, **BY_WEIGHT)
    np.testing.assert_allclose(first_row(grid), [5, 15, 20, 20], rtol=1e-4)
    assert (grid.name, grid.dims, grid.rio.crs) == ("people", ("y", "x"), CRS)
    assert grid.rio.bounds() == (X, Y, X + 1000, Y + 1000)
    pd.testing.assert_frame_equal(UNITS, before)
    assert not list(tmp_path.iterdir())


def test_a_layer_with_years_serves_the_nearest_census():
    layer = xr.concat([WEIGHTS, WEIGHTS * 0 + 1], pd.Index([2009, 2021], name="year"))
    units = UNITS.assign(then=[8, 4])
    grid = cg.disaggregate(units, {2010: "then", 2020: "people"}, {"w": layer}, **BY_WEIGHT)
    np.testing.assert_allclose(first_row(grid), [[2, 6, 2, 2], [10, 10, 20, 20]], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::censusgrid.ResultWarning")
@pytest.mark.parametrize("method", ["blend", Ridge()])
def test_a_year_between_censuses_may_lack_a_class(method):
    units = frame([box(x, 0, x + 200, 200) for x in range(0, 1600, 200)], a=range(8), b=range(1, 9))
    cover = array(np.random.default_rng(0).integers(1, 4, (2, 16)))
    layer = {"kind": "classes", "path": {2010: cover, 2015: cover.clip(max=2), 2020: cover}}
    options = {"years": [2010, 2015, 2020], "method": method}
    grid = cg.disaggregate(units, {2010: "a", 2020: "b"}, {"cover": layer}, **options)
    np.testing.assert_allclose(grid.sum(["y", "x"]), [28, 32, 36], rtol=1e-6)


def test_counts_keep_their_decimals_and_units_in_degrees_get_a_map_in_metres():
    units = UNITS.assign(people=[1.234, 5.678]).to_crs(4326)
    grid = cg.disaggregate(units, "people", method="areal", resolution=50)
    assert float(grid.sum()) == pytest.approx(6.912)
    assert grid.rio.resolution() == (50, -50)
    assert grid.rio.crs.is_projected


def test_a_serious_note_is_a_warning_too_and_is_saved(tmp_path):
    with pytest.warns(cg.ResultWarning, match=r"spread by area \(wholly masked\)") as caught:
        grid = cg.disaggregate(UNITS, "people", method="areal", mask=UNITS.iloc[:1])
    grid.to_netcdf(tmp_path / "grid.nc", engine="scipy")
    saved = xr.load_dataarray(tmp_path / "grid.nc", decode_coords="all")
    assert saved.attrs["notes"].splitlines() == [str(each.message) for each in caught]
    assert caught[0].filename == __file__


class Counting(Ridge):
    rows: ClassVar[list[int]] = []

    def fit(self, features, target):
        self.rows.append(len(target))
        return super().fit(features, target)


def test_validation_refits_a_regressor_on_fewer_counts(tmp_path):
    town = random_town(tmp_path, streets=40, districts=8, awkward=False)
    regressor, layers = Counting(), {"lights": tmp_path / "lights.tif"}
    scores = cg.cross_validate(town.streets[2020], "people", layers, method=regressor)
    hidden = scores.query("protocol == 'held_out' and resolution == 100").set_index("method")
    assert hidden.pct_misplaced["Counting"] < hidden.pct_misplaced["areal"] / 2
    assert max(Counting.rows) == 40
    assert len([rows for rows in Counting.rows if 20 < rows < 40]) >= 3
    assert not hasattr(regressor, "coef_")


def test_transfer_by_area_equals_tobler_whatever_the_cells(tmp_path):
    units = random_town(tmp_path, awkward=False).streets[2020]
    centres = shapely.points(np.random.default_rng(0).uniform(0, 3000, (12, 2)) + np.array([X, Y]))
    discs = frame([*shapely.buffer(centres, 400), box(-900, 0, -800, 100)])
    moved = cg.transfer(units, "people", discs.to_crs(3035), method="areal", resolution=1000)
    expected = area_interpolate(units, discs, extensive_variables=["people"], allocate_total=False)
    np.testing.assert_allclose(moved.people[:-1], expected.people[:-1], rtol=1e-4)
    assert np.isnan(moved.people.iloc[-1])
    assert moved.crs == 3035


def test_totals_over_a_grid_count_only_the_part_of_a_cell_in_the_units():
    units = frame([box(0, 0, 150, 100)], people=[30])
    grid = cg.disaggregate(units, "people", method="areal")
    totals = cg.zonal_totals(grid, frame([box(100, 0, 150, 100), box(150, 0, 200, 100)]))
    np.testing.assert_allclose(totals.people, [10, np.nan], rtol=1e-6)


def test_regrid_shares_by_overlap_and_warns_of_what_it_loses():
    grid = array([[10, 20], [30, np.nan]]).expand_dims(year=[2020]).rename("people")
    moved = cg.regrid(grid, like=array(np.zeros((2, 3)), left=X - 50))
    np.testing.assert_allclose(moved.sel(year=2020), [[5, 15, 10], [15, 15, np.nan]])
    assert moved.name == "people"
    with pytest.warns(cg.ResultWarning, match="20 of the total of 60"):
        cg.regrid(grid, like=array(np.zeros((2, 2)), left=X - 100))


def test_regrid_moves_no_nodata_and_guesses_no_cell_size():
    grid = array([[10, -9999], [-30, -40]]).rio.write_nodata(-9999)
    with pytest.warns(cg.ResultWarning, match="-20 of the total of -60"):
        moved = cg.regrid(grid, like=array(np.zeros((2, 2)), left=X - 50))
    np.testing.assert_allclose(moved, [[5, 5], [-15, -35]])
    with pytest.raises(cg.InputError, match="one cell wide"):
        cg.regrid(grid, like=array([[0, 0]]))


@pytest.mark.parametrize("crs", ["EPSG:4326", "ESRI:54009"])
def test_regrid_keeps_the_sum_in_another_projection(crs):
    grid = array(np.random.default_rng(0).gamma(0.3, 40, (30, 40)))
    like = array(np.zeros((20, 20)), 350, left=X - 1500, bottom=Y - 1500).rio.reproject(crs)
    moved = cg.regrid(grid, like)
    assert float(moved.sum()) == pytest.approx(float(grid.sum()), rel=1e-9)
    assert (moved.rio.crs, moved.shape) == (like.rio.crs, like.shape)


def test_regrid_across_180_degrees_fills_both_ends_of_a_world_raster():
    grid = array(np.ones((2, 2)), 1000, "+proj=laea +lon_0=180", -1000, 0)
    moved = cg.regrid(grid, array(np.zeros((18, 36)), 10, 4326, -180, -90)).sum("y")
    np.testing.assert_allclose(moved[[0, -1]], 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"units": pd.DataFrame(UNITS)}, "`units` must be a GeoDataFrame or a path, not DataFrame"),
        ({"units": UNITS.set_crs(None, allow_override=True)}, "`units` has no coordinate system"),
        ({"counts": "peeple"}, "`counts` must name a column of `units`, not 'peeple': people"),
        ({"counts": UNITS.people}, "must name a column of `units`, not a Series"),
        ({"units": UNITS.assign(people=[5, -1])}, "-1"),
        ({"units": UNITS.assign(people=[5, None])}, "^No count is known for the unit 1"),
        ({"grid": 5}, "grid: "),
        ({"resolution": True}, "`resolution` must be a whole number of metres"),
        ({"method": "forrest"}, "there is no method 'forrest'.*dasymetric_rf"),
        ({"method": LogisticRegression()}, "classifier"),
        ({"resolution": 0.5}, "`resolution` must be a whole number of metres"),
        ({"covariates": [WEIGHTS]}, "`covariates` must be a dict"),
        ({"covariates": {"w": WEIGHTS.values}}, r"`covariates\['w'\]` must be a DataArray"),
        ({"covariates": {"w": WEIGHTS.drop_vars("spatial_ref")}}, "no coordinate system"),
        ({"covariates": {"w": array([[1, 2]] * 2, left=0)}}, r"`covariates\['w'\]` misses the"),
        ({"covariates": {"w": {"kind": "rasta", "path": WEIGHTS}}}, "no kind 'rasta'"),
        ({"covariates": {"w": "absent.tif"}}, "absent.tif does not exist"),
        ({"crs": 4326}, "not in metres"),
        ({"seeds": 1}, "seeds: unknown key"),
    ],
)
def test_a_wrong_argument_is_named(changes, message):
    with pytest.raises(cg.InputError, match=message) as error:
        cg.disaggregate(**{"units": UNITS, "counts": "people", "method": "areal"} | changes)
    assert "vsimem" not in str(error.value)


def test_what_prepare_writes_opens_and_can_be_summed(tmp_path):
    settings = settings_of_units(tmp_path, UNITS.geometry, [20, 40], mask={"path": "units.gpkg"})
    prepared = cg.prepare(cg.load_study(write_config(tmp_path, settings)), tmp_path / "out")
    paths = prepared.write("areal")
    for grid in (cg.open_grids(tmp_path / "out"), paths[2020][100]):
        assert cg.zonal_totals(grid, UNITS).population.tolist() == pytest.approx([20, 40])
    assert prepared.notes == ["areal in 2020: spread by area (wholly masked): u0, u1"]


def test_a_prepared_study_does_not_read_what_another_left_in_its_folder(tmp_path):
    def prepared(name, weights):
        weights.rio.to_raster(tmp_path / name)
        more = {"covariates": {"w": {"kind": "raster", "path": name}}, "weighted": {"by": "w"}}
        settings = settings_of_units(tmp_path, UNITS.geometry, [20, 40], **more)
        return cg.prepare(cg.load_study(write_config(tmp_path, settings)), tmp_path / "out")

    first, _ = prepared("a.tif", WEIGHTS), prepared("b.tif", 10 - WEIGHTS)
    first.write("weighted")
    np.testing.assert_allclose(first_row(cg.open_grids(tmp_path / "out")), [[5, 15, 20, 20]], 1e-6)


def test_importing_is_light_and_changes_no_global_state():
    code = """
import gc, logging, os, signal, sys, warnings
import censusgrid as cg
assert not {"numpy", "pydantic", "snakemake"} & set(sys.modules)
import geopandas, numba, numpy, rioxarray, ruamel.yaml, scipy.spatial, threadpoolctl
def state():
    handlers = logging.getLogger().handlers, logging.getLogger("censusgrid").handlers
    found = handlers, dict(os.environ), warnings.filters, numpy.geterr(), gc.get_threshold()
    return repr([found, signal.getsignal(signal.SIGINT)])
before = state()
for name in dir(cg):
    getattr(cg, name)
assert state() == before
assert "snakemake" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
