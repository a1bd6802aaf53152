"""Written rasters: their layout, their cost for scattered land, and whose files are removed."""

import os
import shutil
import struct

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from builders.geodata import CRS, X, Y, north_up, write_raster

from censusgrid.core.files import replacing
from censusgrid.core.grid import Grid
from censusgrid.io import cog
from censusgrid.io.cog import remove_outdated, writing_cog
from censusgrid.io.geotiff import read_frame, write_frame
from censusgrid.outputs.exports import write_cells, write_csv_copy
from censusgrid.report.map_data import block_sums

NEAR = Grid(CRS, X, Y, 131_000, 107_000, [1000, 100], 480, [[0, 4, 8]])
FAR = Grid(CRS, X, Y, 9_600_000, 7_200_000, [1000, 100], 480, [[0, 15_100, 29_999]])
SMALL = Grid(CRS, X, Y, 2000, 2000, [1000, 100], 480, [[0]])


def write(path, grid, size=100, bands=1, dtype="float32", nodata=np.nan, **options):
    random, written = np.random.default_rng(0), {}
    names, tags = [f"band {n}" for n in range(bands)], {"variable": "Bevölkerung"}
    with (
        replacing(path) as draft,
        writing_cog(draft, grid, size, names, tags, dtype=dtype, nodata=nodata, **options) as file,
    ):
        for window in grid.windows:
            frame = grid.frame(window, size)
            written[window] = random.integers(1, 99, (bands, *frame.shape)).astype(float)
            write_frame(file, frame, written[window])
    return written


@pytest.mark.parametrize(
    ("bands", "dtype", "nodata"),
    [(1, "float32", np.nan), (1, "int32", -1), (5, "float32", -1)],
)
def test_a_raster_reads_like_that_of_gdals_own_driver(tmp_path, bands, dtype, nodata):
    ours, theirs = tmp_path / "ours.tif", tmp_path / "theirs.tif"
    write(ours, NEAR, 100, bands, dtype, nodata)
    options = {"overviews": "ignore_existing", "overview_resampling": "average"}
    rasterio.shutil.copy(ours, theirs, "COG", blocksize=512 if bands == 1 else 128, **options)
    with rasterio.open(ours) as one, rasterio.open(theirs) as other:
        assert one.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert one.tags()["variable"] == "Bevölkerung"
        assert one.overviews(1) == other.overviews(1) != []
    with (
        rasterio.open(ours, overview_level=0) as one,
        rasterio.open(theirs, overview_level=0) as other,
    ):
        assert one.transform == other.transform
        np.testing.assert_allclose(one.read(), other.read(), rtol=1e-6)


def test_overviews_of_classes_hold_no_means(tmp_path):
    write(path := tmp_path / "a.tif", NEAR, overviews="nearest")
    with rasterio.open(path, overview_level=1) as overview:
        assert set(overview.read(masked=True).compressed()) == set(range(1, 99))


def test_blocks_lie_in_the_order_and_wrapping_that_the_header_promises(tmp_path):
    write(path := tmp_path / "a.tif", NEAR)
    data, places = path.read_bytes(), []
    with rasterio.open(path) as raster:
        for level, block in [(1, "0_0"), (0, "0_0"), (0, "1_1"), (None, "0_0"), (None, "2_2")]:
            start, size = (
                int(raster.get_tag_item(f"BLOCK_{item}_{block}", "TIFF", 1, ovr=level))
                for item in ("OFFSET", "SIZE")
            )
            assert data[start - 4 : start] == struct.pack("<I", size)
            assert data[start + size :][:4] == data[start + size - 4 :][:4]
            places.append(start)
        assert int(raster.get_tag_item("IFD_OFFSET", "TIFF", 1, ovr=1)) < places[0]
    assert places == sorted(places)


def test_a_bigtiff_holds_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(cog, "_CLASSIC_BYTES", 0)
    written = write(path := tmp_path / "a.tif", NEAR)
    assert path.read_bytes()[:3] == b"II+"
    np.testing.assert_equal(read_frame(path, NEAR.frame(8), [1]), written[8])


def test_seven_billion_empty_cells_are_neither_stored_nor_read(tmp_path):
    written = write(path := tmp_path / "a.tif", FAR)
    assert path.stat().st_size < 3e6
    for window, values in written.items():
        np.testing.assert_equal(read_frame(path, FAR.frame(window), [1]), values)
    sums, counts = block_sums(path, 480)
    assert np.flatnonzero(counts).tolist() == FAR.windows
    assert sums[counts > 0].tolist() == [values.sum() for values in written.values()]
    with rasterio.open(path, overview_level=7) as coarsest:
        shown = coarsest.read(1)
    np.testing.assert_allclose(shown[[0, -1], [0, -1]], 49.5, atol=1)
    assert np.isfinite(shown).sum() < 30


def test_only_what_censusgrid_wrote_is_removed(tmp_path):
    for name, size in [("100m.tif", 100), ("1000m.tif", 1000)]:
        write(tmp_path / name, SMALL, size)
    write(tmp_path / "whole_100m.tif", SMALL, 100, 1, "int32", -1)
    write_cells(tmp_path / "whole_100m.tif", SMALL, 100, tmp_path / "cells_100m.parquet")
    write_csv_copy(tmp_path / "cells_100m.parquet", tmp_path / "cells_100m.csv")
    outdated = set(tmp_path.iterdir()) - {tmp_path / "100m.tif"}

    write_raster(tmp_path / "250m.tif", np.ones((1, 2, 2)), north_up(X, Y, 250))
    for copy in ("500m.tif", "100m.old.tif"):
        shutil.copy(tmp_path / "100m.tif", tmp_path / copy)
    shutil.copy(tmp_path / "cells_100m.csv", tmp_path / "cells_500m.csv")
    pd.DataFrame({"id": [1]}).to_parquet(tmp_path / "cells_500m.parquet")
    for name in ("5m.tif", "whole_5m.tif", "cells_5m.csv", "cells_5m.parquet"):
        (tmp_path / name).write_bytes(b"mine \xff")
    (tmp_path / "7m.tif").mkdir()
    before = set(tmp_path.iterdir())
    remove_outdated(tmp_path, [tmp_path / "100m.tif"])
    assert before - set(tmp_path.iterdir()) == outdated


def test_a_file_is_synced_before_it_gets_its_name_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "a.tif", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write(path, SMALL)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
