"""The workflow's own check fails on results that break a promise."""

import numpy as np
import pytest
import rasterio
from builders.geodata import box, read_band, write_features, write_raster
from builders.studies import prepare_units

from censusgrid.allocate import correct, with_unit_weights
from censusgrid.errors import BrokenPromiseError
from censusgrid.outputs.grids import verify, write_verified


@pytest.fixture
def prepared(tmp_path):
    """Five pieces in a row: a masked one and two open ones, then two of another unit."""
    write_features(tmp_path / "water.gpkg", [box(0, 0, 100, 100)])
    shapes = [box(0, 0, 300, 100), box(300, 0, 500, 100)]
    return prepare_units(tmp_path, shapes, counts=[100, 40], mask={"path": "water.gpkg"})


def write(prepared, people, unweighted=()):
    counts = {0: {"count": np.float32(people), "unweighted": np.array(unweighted, int)}}
    paths, year = (
        {size: prepared.folder / f"{size}.tif" for size in (200, 100)},
        prepared.years[2020],
    )
    return write_verified(year.partition, year.census, counts, paths, {})


@pytest.mark.parametrize(
    ("people", "complaint"),
    [
        ([0, 50, 50.001, 20, 20], r"changed: u0 \(100.00"),
        ([0, 50, 49, 21, 20], r"changed: u0 \(99 for 100\), u1 \(41 for 40\)"),
        ([0, 101, -1, 20, 20], "negative"),
        ([0, 100, np.nan, 20, 20], "not finite"),
        ([0, 100, np.inf, 20, 20], "not finite"),
        ([1, 50, 49, 20, 20], "masked"),
    ],
)
def test_corrupt_counts_are_refused_and_replace_no_grid(prepared, people, complaint):
    write(prepared, [0, 30, 70, 20, 20])
    before = {path: path.read_bytes() for path in prepared.folder.iterdir()}
    with pytest.raises(BrokenPromiseError, match=complaint):
        write(prepared, people)
    assert {path: path.read_bytes() for path in prepared.folder.iterdir()} == before


@pytest.mark.parametrize(
    ("size", "cell", "value"),
    [(100, (1, 1), 50.001), (200, (0, 0), 49), (100, (1, 0), np.nan), (100, (0, 0), 0)],
)
def test_a_corrupt_grid_is_refused(prepared, size, cell, value):
    paths, year = prepared.write("areal")[2020], prepared.years[2020]
    with rasterio.open(paths[size]) as raster:
        values, transform = read_band(paths[size]), raster.transform
    values[cell] = value
    write_raster(paths[size], values, transform)
    with pytest.raises(BrokenPromiseError, match=f"The {size} m grid"):
        verify(year.partition, year.census, prepared.counts("areal")[2020], paths)


def test_a_unit_without_weight_is_spread_over_its_open_land_and_listed(prepared):
    year = prepared.years[2020]
    densities = {
        0: with_unit_weights({"density": np.array([9.0, 0, -2, 1, 3])}, year.partition.pieces(0))
    }
    counts = correct(
        year.partition, year.census.known_counts().control, densities, {}, 100, [0]
    ).collect()
    np.testing.assert_allclose(counts[0]["count"], [0, 50, 50, 10, 30])
    totals = write(prepared, counts[0]["count"], counts[0]["unweighted"])
    assert [total.spread_by_area for total in totals] == ["all weights are zero", ""]


def test_a_density_that_is_not_finite_is_refused(prepared):
    with pytest.raises(BrokenPromiseError, match="not finite"):
        with_unit_weights({"density": np.full(5, np.nan)}, prepared.years[2020].partition.pieces(0))
