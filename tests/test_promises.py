"""The promises that hold for every method, checked with shapely and pandas on random towns."""

import numpy as np
import pytest
import rasterio
import shapely
from builders.geodata import CRS, X, Y, box, cells_of, overlap_areas, read_band, write_features
from builders.studies import piece_table, prepare_units
from builders.towns import random_town

from censusgrid.config.methods import METHODS
from censusgrid.outputs.grids import write_verified


def sizes(*resolutions):
    return {"grid": {"crs": CRS, "resolutions": list(resolutions)}}


CASES = {
    "vector mask": {},
    "raster mask": {"mask": "raster", **sizes(600, 200, 100)},
    "no mask, one resolution": {"mask": None, **sizes(250)},
    "single unit": {"streets": 1, "districts": 1, "awkward": False},
    "three units": {"streets": 3, "districts": 2, "awkward": False, **sizes(750, 250)},
    "gaps": {"known_share": 0.5, "years": (2010, 2020), **sizes(400, 200)},
    "no street known": {"known_share": 0, **sizes(1000, 200)},
    "control": {"control": "district", **sizes(1000, 200)},
    "control and gaps": {"control": "district", "known_share": 0.6, "mask": "raster"},
    "no covariates": {"covariates": {}, **sizes(500, 125)},
    "one cell": sizes(10_000, 5000),
    "units smaller than cells": {"streets": 150, **sizes(2000, 1000)},
    "small windows": {"window_cells": 10, "years": (2010, 2020), **sizes(500, 100)},
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    options = dict(CASES[request.param])
    window_cells = options.pop("window_cells", None)
    town = random_town(tmp_path_factory.mktemp("town"), list(CASES).index(request.param), **options)
    return town, town.prepare(window_cells=window_cells)


def kept_groups(town, year):
    """Each set of streets whose count the grid must keep."""
    streets = town.streets[year]
    groups = [members for _, members in streets.groupby("district")]
    if "control" not in town.settings:
        groups += [members for _, members in streets[streets.known].groupby("street")]
    return groups


def check_counts_are_kept(groups, pieces, finest, cells):
    by_street = pieces.groupby("unit").people.sum()
    for group in groups:
        count = group.people.sum()
        assert by_street[group.street].sum() == pytest.approx(count, rel=1e-6, abs=0)
        # The written grid alone bounds each count, whatever the pieces say.
        shape = group.union_all()
        shapely.prepare(shape)
        assert np.nansum(finest[shapely.contains(shape, cells)]) <= count * (1 + 1e-6)
        assert np.nansum(finest[shapely.intersects(shape, cells)]) >= count * (1 - 1e-6)
    by_cell = pieces.groupby(["row", "column"]).people.sum().reset_index()
    np.testing.assert_allclose(finest[by_cell.row, by_cell.column], by_cell.people, rtol=1e-6)
    assert np.isfinite(finest).sum() == len(by_cell)


def check_grids_nest(grids):
    finest = grids[min(grids)]
    for size, grid in grids.items():
        factor = size // min(grids)
        blocks = finest.reshape(len(grid), factor, -1, factor)
        expected = np.where(np.isnan(blocks).all((1, 3)), np.nan, np.nansum(blocks, (1, 3)))
        np.testing.assert_allclose(grid, expected, rtol=1e-6)


def check_nobody_lives_in_water(town, groups, finest, cells):
    drowned = [group.union_all() for group in groups if group.within(town.water).all()]
    empty = shapely.within(cells, town.water) & np.isfinite(finest)
    empty &= ~shapely.intersects(cells, shapely.union_all(drowned))
    assert not finest[empty].any()


@pytest.mark.parametrize("method", METHODS)
def test_counts_are_kept_grids_nest_and_water_is_empty(case, method):
    town, prepared = case
    if method == "weighted" and not prepared.study.covariates:
        pytest.skip("its config is refused without a covariate")
    for year, counts in prepared.counts(method).items():
        given, groups = prepared.years[year], kept_groups(town, year)
        paths = {size: town.folder / f"{size}.tif" for size in prepared.study.grid.resolutions}
        write_verified(given.partition, given.census, counts, paths, {})
        grids = {size: read_band(path) for size, path in paths.items()}
        finest, cells = grids[min(grids)], cells_of(paths[min(grids)])

        check_counts_are_kept(groups, piece_table(given, counts), finest, cells)
        check_grids_nest(grids)
        check_nobody_lives_in_water(town, groups, finest, cells)
        inside = sum(overlap_areas(cells, shape) for shape in town.streets[year].geometry)
        assert np.isnan(finest[inside == 0]).all()
        assert (np.isfinite(finest) & (finest >= 0))[inside > 1e-3].all()


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return random_town(tmp_path_factory.mktemp("town"), seed=20)


@pytest.mark.parametrize("method", METHODS)
def test_one_thread_and_two_give_the_same_bits(town, method):
    def grids(threads):
        written = town.prepare(threads, window_cells=20).write(method)
        return [read_band(path).tobytes() for path in written[2020].values()]

    assert grids(1) == grids(2)


def test_the_seed_changes_a_forest(town):
    one, other = (read_band(town.prepare(seed=seed).write("rf")[2020][100]) for seed in (1, 2))
    assert not np.allclose(one, other, equal_nan=True)


@pytest.mark.parametrize("method", ["areal", "mlr"])
def test_windows_leave_no_seams(town, method):
    whole, parts = (
        read_band(town.prepare(window_cells=cells).write(method)[2020][100]) for cells in (50, 10)
    )
    np.testing.assert_allclose(parts, whole, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_unit_in_water_keeps_its_people_spread_by_area_and_is_listed(town, method):
    prepared = town.prepare()
    given, counts = prepared.years[2020], prepared.counts(method)[2020]
    streets = town.streets[2020]
    drowned = streets[streets.within(town.water) & (streets.people > 0)]
    paths = {size: town.folder / f"{size}.tif" for size in (1000, 500, 100)}
    totals = write_verified(given.partition, given.census, counts, paths, {})

    assert len(drowned)
    listed = {total.id for total in totals if total.spread_by_area == "wholly masked"}
    assert listed == set(drowned.street)
    for street in drowned.itertuples():
        pieces = piece_table(given, counts).query("unit == @street.street")
        density = street.people / street.geometry.area * 1e6
        np.testing.assert_allclose(pieces.people, density * pieces.area, rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("oddity", ["nobody", "all water", "huge counts"])
def test_extreme_censuses_keep_their_total(tmp_path, method, oddity):
    town = random_town(tmp_path, seed=21, streets=8, **sizes(1000, 200))
    people = town.streets[2020].people * {"nobody": 0, "huge counts": 10**10}.get(oddity, 1)
    town.write_counts(2020, people)
    if oddity == "all water":
        write_features(tmp_path / "water.gpkg", [box(-500, -500, 9000, 9000)])
    grid = read_band(town.prepare().write(method)[2020][200])
    assert np.nansum(grid) == pytest.approx(people.sum(), rel=1e-6, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_windows_that_units_only_touch_or_skip_stay_empty(tmp_path, method):
    town = random_town(tmp_path)
    shapes = [box(0, 0, 1000, 1000), box(3000, 2000, 4000, 3000), box(2000, 2000, 3000, 3000)]
    keys = "covariates", "mask", "stepwise", "learners", "weighted"
    layers = {key: town.settings[key] for key in keys}
    prepared = prepare_units(tmp_path, shapes, 10, counts=[10, 200, 3000], **layers)
    grid = read_band(prepared.write(method)[2020][100])
    expected = [[0, 0, 3000, 200], [0, 0, 0, 0], [10, 0, 0, 0]]
    np.testing.assert_allclose(np.nansum(grid.reshape(3, 10, 4, 10), (1, 3)), expected, rtol=1e-6)
    assert np.isfinite(grid).sum() == 300


def test_areal_weighting_worked_by_hand(tmp_path):
    write_features(tmp_path / "water.gpkg", [box(0, 0, 50, 100)])
    shapes = [box(0, 0, 150, 100), box(150, 0, 300, 100)]
    prepared = prepare_units(tmp_path, shapes, counts=[100, 30], mask={"path": "water.gpkg"})
    paths = prepared.write("areal")[2020]
    np.testing.assert_allclose(read_band(paths[100]), [[np.nan] * 4, [50, 60, 20, np.nan]])
    with rasterio.open(paths[200]) as raster:
        np.testing.assert_allclose(raster.read(1), [[110, 20]])
        assert raster.bounds == (X, Y, X + 400, Y + 200)
        assert (raster.crs, raster.dtypes) == (CRS, ("float32",))
        assert np.isnan(raster.nodata)
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
