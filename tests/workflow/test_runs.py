"""`censusgrid run` on the real DAG: what it writes, and how it fails."""

import json
import re
import signal

import numpy as np
import pandas as pd
import pytest
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import (
    censusgrid_run,
    edited,
    planned_jobs,
    rules_of,
    stopped_run,
    write_config,
    write_times,
)
from builders.studies import settings_of_units
from builders.towns import random_town

GRID = {"crs": CRS, "resolutions": [200, 100]}
# Long enough for two windows, and so for two tiles.
SIZE = (70_000, 800)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town") / "raw {data} 南京"
    town = random_town(folder, size=SIZE, grid=GRID, validation={"methods": []})
    del town.settings["covariates"]["noise"]
    return town


@pytest.fixture(scope="module")
def tiled(town):
    """On two cores, with a reference."""
    truth = np.ones((8, 700), np.float32)
    write_raster(town.folder / "truth.tif", truth, north_up(X, Y + 800, 100))
    changes = {
        "grid": GRID | {"tile_cells": 1000},
        "reference": {"truth": {"kind": "grid", "path": "truth.tif"}},
        "validation": {"methods": ["areal"], "folds": 2},
    }
    folder = town.folder.with_name("my {study} 南京")
    config = write_config(town.folder, town.settings | changes)
    for name in ("first", "second"):
        (folder.parent / f"{name}.txt").write_text(censusgrid_run(config, folder, "--cores", "2"))
    return folder


@pytest.fixture(scope="module")
def untiled(town, tmp_path_factory):
    """On one core, without a reference."""
    folder = tmp_path_factory.mktemp("untiled")
    censusgrid_run(write_config(town.folder, town.settings), folder, "grids", "--cores", "1")
    return folder


def grids(folder):
    return [read_band(folder / f"results/grids/rfrk/2020/{size}m.tif") for size in (200, 100)]


def table(folder, name):
    return pd.read_csv(folder / "results/tables" / f"{name}.csv")


def test_tiles_cores_and_a_reference_change_no_grid(tiled, untiled):
    layouts = [json.loads((each / "work/grid.json").read_text()) for each in (tiled, untiled)]
    assert [len(layout["tiles"]) for layout in layouts] == [2, 1]
    np.testing.assert_equal(grids(tiled), grids(untiled))


def test_the_summary_ends_a_run_even_with_nothing_to_do(tiled):
    summary = (tiled / "results/summary.txt").read_text()
    first, second = ((tiled.parent / f"{name}.txt").read_text() for name in ("first", "second"))
    closing = f"In {tiled}:\n{summary}Open results/report.html for the maps.\n"
    assert first.endswith(closing)
    assert second == f"Everything is up to date.\n\n{closing}"
    assert first.count(summary) == 1
    assert "`validation.methods` leaves out rfrk" in summary


@pytest.mark.parametrize(
    ("word", "advice"), [("gird", "no target 'gird'. The targets are"), ("--corse", "--corse")]
)
def test_a_misspelt_target_or_flag_gets_one_line(town, tmp_path, word, advice):
    config = write_config(town.folder, town.settings)
    [line] = censusgrid_run(config, tmp_path, word, succeeds=False).splitlines()
    assert advice in line


def test_the_pipeline_gives_the_grids_of_the_dag(town, untiled):
    town.prepare().write("rfrk")
    np.testing.assert_equal(grids(town.folder), grids(untiled))


def test_a_file_in_a_folder_with_braces_is_still_watched(town, untiled):
    config = write_config(town.folder, town.settings)
    with edited(town.folder / "lights.tif"):
        jobs = planned_jobs(censusgrid_run(config, untiled, "covariates", "-np"))
    assert jobs == {"covariate/lights-all"}


def test_totals_list_every_unit_beside_its_census(town, tiled):
    totals, streets = table(tiled, "totals").set_index("id"), town.streets[2020]
    counts = pd.concat([streets.groupby(level).people.sum() for level in ("district", "street")])
    assert totals.census.to_dict() == counts.to_dict()
    np.testing.assert_allclose(totals.grid, totals.census, rtol=1e-6)


def test_accuracy_names_the_protocol_of_every_row(tiled):
    rows = table(tiled, "accuracy")[["method", "protocol", "resolution"]]
    scored = [("rfrk", "in_sample"), ("rfrk", "reference"), ("areal", "held_out")]
    expected = [(*each, size) for each in scored for size in (100, 200)]
    assert sorted(rows.itertuples(index=False)) == sorted(expected)


def test_each_step_reports_its_fit_and_importances(tiled):
    assert table(tiled, "fits").resolution.tolist() == [200, 100]
    np.testing.assert_allclose(
        table(tiled, "importance").groupby("resolution").importance.sum(), 100, rtol=1e-4
    )


def test_no_temporary_file_is_left(tiled):
    files = [name for folder in ("work", "results") for name in write_times(tiled / folder)]
    assert "methods/rfrk/all/100m/2020/counts-1.windows" in files
    marks = ("trend-", "kriged-", "/.unfinished", "/0/100m/2020/counts")
    assert not [name for name in files if any(mark in f"/{name}" for mark in marks)]


def misspell_a_key(town):
    town.settings["covariate"] = {}
    return "covariate: unknown key"


def lose_a_file(town):
    (town.folder / "lights.tif").unlink()
    return "lights.tif does not exist"


def contradict_a_district(town):
    (town.folder / "districts_2020.csv").write_text("district,people\nd0,1\nd1,1\nd2,1\nd3,1\n")
    return "census.mismatch"


@pytest.mark.parametrize("mistake", [misspell_a_key, lose_a_file, contradict_a_district])
def test_a_mistake_ends_in_a_few_plain_lines(tmp_path, mistake):
    town = random_town(tmp_path)
    advice = mistake(town)
    config = write_config(tmp_path, town.settings)
    output = censusgrid_run(config, tmp_path, "--cores", "1", succeeds=False)
    assert advice in output
    assert "Traceback" not in output
    assert len([line for line in output.splitlines() if line]) <= 8, output
    assert not (tmp_path / "results/grids").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_finished_by_the_same_command(tmp_path, stop):
    settings = settings_of_units(tmp_path, [box(0, 0, 200, 200), box(200, 0, 400, 200)], [8, 20])
    config = write_config(tmp_path, settings)
    output = stopped_run(config, tmp_path, "grids", after="mask", stop=stop)
    if stop == signal.SIGINT:
        assert output.endswith("Interrupted. The same command carries on from here.\n")
        assert "failed" not in output
    censusgrid_run(config, tmp_path, "grids")
    grid = read_band(tmp_path / "results/grids/areal/2020/100m.tif")
    np.testing.assert_allclose(grid, [[2, 2, 5, 5]] * 2, rtol=1e-6)


def test_a_config_is_read_only_as_yaml_1_2(tmp_path):
    settings = settings_of_units(tmp_path, [box(0, 0, 200, 200)])
    config = write_config(tmp_path, settings).rename(tmp_path / "it's [100 %41] 南京.yaml")
    with config.open("a") as file:
        file.write("mask: {url: https://example.org/water.gpkg?version=2}\n")
    assert "download" in rules_of(planned_jobs(censusgrid_run(config, tmp_path, "downloads", "-n")))


def test_a_run_with_nothing_to_do_imports_no_heavy_library(town, untiled, monkeypatch):
    config = write_config(town.folder, town.settings)
    censusgrid_run(config, untiled, "grids")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    output = censusgrid_run(config, untiled, "grids")
    assert "up to date" in output
    imported = set(re.findall(r"\| +(\w+)$", output, re.MULTILINE))
    assert "pydantic" in imported
    assert not imported & {"matplotlib", "pandas", "rasterio", "scipy", "shapely"}
