"""What a run leaves is enough for totals, arrays and exports, without its `work`."""

import io
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import rasterio
from builders.geodata import read_band
from builders.runs import censusgrid_run, planned_jobs, rules_of, write_config
from builders.towns import random_town

from censusgrid.cli import main
from censusgrid.errors import InputError
from censusgrid.io.contents import Contents
from censusgrid.results import open_grids

YEARS = [2010, 2020]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    town = random_town(
        folder,
        years=YEARS,
        mask=None,
        methods=["areal"],
        covariates={},
        exports={"csv_max_cells": 50},
    )
    censusgrid_run(write_config(folder, town.settings), folder / "run", "exports", "--cores", "1")
    return town


@pytest.fixture
def copied(town, tmp_path):
    return shutil.copytree(town.folder / "run/results", tmp_path / "unpacked")


def test_exports_keep_each_year_and_large_tables_are_no_csv(town, copied):
    for year in YEARS:
        folder, total = copied / f"exports/{year}", town.streets[year].people.sum()
        assert [path.name for path in folder.glob("*.csv")] == ["cells_1000m.csv"]
        assert pd.read_csv(folder / "cells_1000m.csv").population.sum() == total
        tags = pq.read_schema(folder / "cells_100m.parquet").metadata
        assert (int(tags[b"year"]), tags[b"counts"]) == (year, b"census")
        for size in (1000, 500, 100):
            assert pd.read_parquet(folder / f"cells_{size}m.parquet").population.sum() == total
            assert read_band(folder / f"whole_{size}m.tif").clip(0).sum() == total


def test_a_default_run_keeps_earlier_exports_up_to_date(town):
    config = write_config(town.folder, town.settings | {"seed": 1})
    planned = censusgrid_run(config, town.folder / "run", "-n")
    assert "write_exports" in rules_of(planned_jobs(planned))


@pytest.mark.parametrize("grid", ["grids/areal/2010/500m.tif", "exports/2010/whole_100m.tif"])
def test_zonal_finds_its_outline_in_a_copy(town, copied, capsys, grid):
    main(["zonal", str(copied / grid), str(town.folder / "streets_2010.gpkg")])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.population.sum() == pytest.approx(town.streets[2010].people.sum(), rel=1e-6)
    assert (table.share_covered == 1).all()


def test_grids_open_alike_from_a_run_its_results_and_a_zip(town, copied, tmp_path):
    files = [copied / f"grids/areal/{year}/100m.tif" for year in YEARS]
    expected = np.stack(list(map(read_band, files)))
    for place in (town.folder / "run", copied, shutil.make_archive(tmp_path / "b", "zip", copied)):
        grids = open_grids(place)
        np.testing.assert_array_equal(grids, expected)
    assert (grids.name, grids.units, list(grids.year)) == ("population", "people", YEARS)
    with rasterio.open(files[1]) as raster:
        assert (grids.rio.crs, grids.rio.transform(recalc=True)) == (raster.crs, raster.transform)
        x, y = raster.xy(20, 7)
    assert open_grids(copied).sel(year=2020, x=x, y=y) == expected[1, 20, 7]
    for key in np.s_[1, np.s_[:, ::-3, 5:20:2], np.s_[[1, 0], 12], np.s_[:, 3:3]]:
        np.testing.assert_array_equal(open_grids(copied)[key], expected[key])
    assert open_grids(copied, "areal", 1000).sum() == pytest.approx(np.nansum(expected))


def test_only_what_is_listed_is_offered_and_only_what_is_asked_for_is_read(copied):
    grids = open_grids(copied)
    (copied / "grids/areal/2010/100m.tif").unlink()
    assert grids.sel(year=2020).sum() > 0
    with pytest.raises(InputError, match="Cannot read"):
        grids.load()
    listed = vars(Contents.load(copied / "study.json"))
    Contents(**listed | {"years": [2020]}).save(copied / "study.json")
    assert list(open_grids(copied, resolution=500).year) == [2020]
    with pytest.raises(InputError, match="no resolution 250; it has 100, 500, 1000"):
        open_grids(copied, resolution=250)
    with pytest.raises(InputError, match=r"no study\.json"):
        open_grids(copied / "grids")
