"""Whole-person grids and tables of cells."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from builders.geodata import X, Y, box, read_band
from builders.studies import piece_table, prepare_units
from builders.towns import random_town
from rio_cogeo import cog_validate

from censusgrid.errors import BrokenPromiseError
from censusgrid.outputs import exports
from censusgrid.outputs.exports import (
    apportion,
    crs_code,
    whole_counts,
    write_cells,
    write_csv_copy,
)
from censusgrid.steps.publishing import WriteExports

TAGS = {"variable": "population", "unit": "people"}


def export(prepared, threads=1, tags=TAGS, change=lambda people: people):
    """The paths by resolution, and a table of the pieces with their `whole` people."""
    year, counts = prepared.years[2020], prepared.counts("areal")[2020]
    whole = whole_counts(year.partition, year.census, counts, 0, threads)
    whole = replace(whole, pieces=whole.pieces.then(change))
    paths = {
        size: prepared.folder / f"whole_{size}.tif" for size in year.partition.grid.resolutions
    }
    exports.write_whole(year.partition, year.census, counts, whole, paths, tags, threads)
    people = np.concatenate(list(whole.pieces.collect().values()))
    return paths, piece_table(year, counts).assign(whole=people)


def areal_town(folder, **options):
    return random_town(folder, methods=["areal"], covariates={}, **options)


@pytest.mark.parametrize("known_share", [1, 0.5])
def test_whole_grids_keep_every_count_and_nest(tmp_path, known_share):
    town = areal_town(tmp_path, known_share=known_share)
    prepared = town.prepare(window_cells=20)
    (paths, pieces), exact = export(prepared), prepared.write("areal")[2020]
    streets = (
        town.streets[2020].set_index("street").assign(whole=pieces.groupby("unit").whole.sum())
    )
    assert (streets.whole == streets.people)[streets.known].all()
    assert ((streets.whole - streets.people).groupby(streets.district).sum() == 0).all()
    assert (abs(pieces.whole - pieces.people) < 1).all()
    assert (pieces.people == 0).any()

    for size, path in paths.items():
        with rasterio.open(path) as raster:
            assert (raster.dtypes, raster.nodata, raster.units) == (("int32",), -1, ("people",))
        assert cog_validate(path, strict=True, quiet=True)[0]
        cell = [pieces.row // (size // 100), pieces.column // (size // 100)]
        summed, expected = pieces.groupby(cell).whole.sum(), np.full(read_band(path).shape, -1)
        expected[tuple(np.transpose(list(summed.index)))] = summed
        np.testing.assert_array_equal(read_band(path), expected)
        np.testing.assert_array_equal(expected < 0, np.isnan(read_band(exact[size])))
        errors = (pieces.whole - pieces.people).groupby([*cell, pieces.unit]).sum()
        assert (abs(errors) < 1.001).all()


def test_earlier_exports_go_once_the_new_have_passed_and_a_users_file_stays(tmp_path):
    town, folder = areal_town(tmp_path), tmp_path / "results/exports/2020"

    def names_after_export(resolutions):
        prepared = town.prepare(grid=town.settings["grid"] | {"resolutions": resolutions})
        prepared.get(WriteExports(2020).outputs(prepared.plan))
        return {path.name for path in folder.iterdir()}

    assert "cells_500m.parquet" in names_after_export([500, 100])
    (folder / "cells_200m.csv").write_text("a user's own")
    assert names_after_export([100]) == {"whole_100m.tif", "cells_100m.parquet", "cells_200m.csv"}


def test_fractional_counts_go_down_or_up_within_whole_ones(tmp_path):
    town = areal_town(tmp_path)
    prepared, streets = town.prepare(), town.streets[2020].sort_values("street")
    year = prepared.years[2020]
    districts = year.census.counts[0]
    people = districts[year.census.hierarchy.tiers[0].of_unit]
    people /= streets.groupby("district").street.transform("size").to_numpy()
    streets.assign(people=people)[["street", "people"]].to_csv(tmp_path / "streets_2020.csv")
    _, pieces = export(town.prepare())
    whole = pieces.groupby("unit").whole.sum().to_numpy()
    assert 0 < abs(whole - people).max() < 1
    np.testing.assert_array_equal(
        pd.Series(whole).groupby(streets.district.values).sum(), districts
    )


def test_counts_beyond_float32_and_int32_are_kept(tmp_path):
    counts = [7_000_000_001, 123_456_789]
    shapes = [box(0, 0, 330, 700), box(330, 0, 700, 700)]
    paths, pieces = export(prepare_units(tmp_path, shapes, counts=counts))
    assert list(pieces.groupby("unit").whole.sum()) == counts
    assert read_band(paths[200]).clip(0).sum() == sum(counts)


def test_each_value_goes_up_as_often_as_its_fraction_says():
    values, repeats = np.array([0.02, 0.3, 0, 4, 2.45, 0.6]), 40_000
    random = np.random.default_rng(0)
    totals = np.floor(values.sum() + random.random(repeats)).astype(int)
    group = np.repeat(np.arange(repeats), len(values))
    whole = apportion(totals, np.tile(values, repeats), group, random).reshape(repeats, -1)
    np.testing.assert_array_equal(whole.sum(axis=1), totals)
    np.testing.assert_allclose(whole.mean(axis=0), values, atol=0.008)
    assert (abs(whole - values) < 1).all()


def test_sparse_country_keeps_its_people_beside_a_denser_half(tmp_path):
    """Largest remainders would give all 60 to the cells of 0.2, and none to those of 0.1."""
    year = prepare_units(tmp_path, [box(0, 0, 2000, 2000)], counts=[60], window_cells=10).years[
        2020
    ]
    pieces = piece_table(year)
    exact = np.where(pieces.column % 2, 0.2, 0.1).astype(np.float32)
    counts = {window: {"count": part} for window, part in enumerate(np.split(exact, 4))}
    draws = [whole_counts(year.partition, year.census, counts, seed).pieces for seed in range(50)]
    mean = np.mean([np.concatenate([draw.work(each) for each in counts]) for draw in draws], axis=0)
    np.testing.assert_allclose(pd.Series(mean).groupby(exact).mean(), [0.1, 0.2], atol=0.008)
    assert mean.max() < 0.5


def test_bytes_do_not_depend_on_tiles_or_threads(tmp_path):
    found = []
    for threads, tile_cells in [(1, 10**7), (2, 400)]:
        town = areal_town(tmp_path / str(threads))
        grid = town.settings["grid"] | {"tile_cells": tile_cells}
        prepared = town.prepare(threads, window_cells=20, grid=grid)
        (paths, _), grid = export(prepared, threads), prepared.years[2020].partition.grid
        assert (len(grid.tiles) > 1) == (threads > 1)
        write_cells(paths[100], grid, 100, table := town.folder / "cells.parquet", threads)
        found.append([path.read_bytes() for path in [*paths.values(), table]])
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("people", "complaint"),
    [([2, 2, 2, 2, 0], r"u0 \(4 for 3\), u1 \(4 for 3\)"), ([0, 3, 1, 2, 0], "by one or more")],
)
def test_a_wrong_rounding_is_refused(tmp_path, people, complaint):
    shapes = [box(0, 0, 200, 100), box(200, 0, 400, 100), box(400, 0, 500, 100)]
    prepared = prepare_units(tmp_path, shapes, counts=[3, 3, 0])
    with pytest.raises(BrokenPromiseError, match=complaint):
        export(prepared, change=lambda _: np.array(people))
    with pytest.raises(BrokenPromiseError, match="nobody lives"):
        export(prepared, change=lambda _: np.array([1, 2, 1, 1, 1]))
    assert not list(tmp_path.glob("*whole*"))


@pytest.mark.parametrize("size", [100, 200])
def test_a_wrongly_written_grid_is_refused(tmp_path, monkeypatch, size):
    write = exports.write_frame
    monkeypatch.setattr(
        exports,
        "write_frame",
        lambda to, frame, cells: write(to, frame, cells + (frame.size == size)),
    )
    with pytest.raises(BrokenPromiseError, match=f"whole {size} m grid"):
        export(prepare_units(tmp_path, [box(0, 0, 200, 100)]))


def test_the_table_lists_inhabited_cells_with_ids_and_places(tmp_path):
    shapes = [box(0, 0, 100, 100), box(100, 0, 400, 100), box(400, 100, 500, 200)]
    prepared = prepare_units(tmp_path, shapes, counts=[7, 0, 2], window_cells=2)
    paths, _ = export(prepared, tags=TAGS | {"variable": "=1+1, a"})
    write_cells(paths[100], prepared.years[2020].partition.grid, 100, tmp_path / "cells.parquet")
    write_csv_copy(tmp_path / "cells.parquet", tmp_path / "cells.csv")

    cells = gpd.read_parquet(tmp_path / "cells.parquet")
    assert list(cells.id) == ["CRS3035RES100mN3000000E4200000", "CRS3035RES100mN3000100E4200400"]
    assert cells[["x", "y", "=1+1, a"]].values.tolist() == [
        [X + 50, Y + 50, 7],
        [X + 450, Y + 150, 2],
    ]
    assert shapely.equals(cells.geometry.values, shapes[::2]).all()
    degrees = cells.centroid.to_crs(4326).get_coordinates()
    np.testing.assert_allclose(cells[["lon", "lat"]], degrees, atol=1e-6, rtol=0)
    text = pd.read_csv(tmp_path / "cells.csv")
    assert list(text) == ["id", "x", "y", "lon", "lat", "'=1+1, a"]
    assert text.values.tolist() == cells.drop(columns="geometry").values.tolist()


def test_systems_without_a_code_get_ids_of_their_own():
    codes = {crs_code(f"+proj=laea +lat_0={latitude} +datum=WGS84") for latitude in (1, 2)}
    assert len(codes) == 2
    assert all(len(code) == 9 and code[0] == "X" for code in codes)
