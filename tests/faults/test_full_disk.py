"""Wherever the space ends, a GeoTIFF is whole or absent."""

import resource
from contextlib import contextmanager

import numpy as np
import pytest
from builders.geodata import CRS, X, Y, read_band

from censusgrid.core.files import remove_drafts, replacing
from censusgrid.core.grid import Grid
from censusgrid.errors import lacks_space
from censusgrid.io import geotiff
from censusgrid.io.cog import writing_cog

GRID = Grid(CRS, X, Y, 60_000, 3200, [100], 608, [[0]])
VALUES = np.random.default_rng(0).random((1, 32, 600), np.float32)


@contextmanager
def space_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write_plain(path):
    with replacing(path) as draft, geotiff.create(draft, GRID.extent(), 1, 608) as raster:
        geotiff.write_frame(raster, GRID.extent(), VALUES)


def write_cog(path):
    with replacing(path) as draft, writing_cog(draft, GRID, 100, ["a"], {}) as raster:
        geotiff.write_frame(raster, GRID.extent(), VALUES)


@pytest.mark.parametrize("write", [write_plain, write_cog])
def test_a_raster_that_does_not_fit_is_an_error_and_leaves_nothing(tmp_path, write):
    path = tmp_path / "a.tif"
    write(path)
    np.testing.assert_equal(read_band(path), VALUES[0])
    size = path.stat().st_size
    path.unlink()
    for space in [100, *np.linspace(0, size - 5, 25, dtype=int).tolist()]:
        with (
            pytest.raises(OSError, match=r"not write|too large") as failure,
            space_for(space),
        ):
            write(path)
        assert lacks_space(failure.value)
        assert not list(tmp_path.iterdir())


def test_only_this_runs_drafts_are_removed(tmp_path):
    kept = ["a/.mine.draft-1", "other/.snakemake/log", "other/results/.unfinished.a.draft-1"]
    for name in [*kept, "a/.unfinished.a.tif.draft-1", ".unfinished.order.draft-1/a.shp"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    remove_drafts(tmp_path)
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / n for n in kept}
