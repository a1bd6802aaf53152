"""Real runs that are killed, interrupted, doubled or starved, and then run again."""

import json
import signal

import numpy as np
import pytest
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import censusgrid_run, rewritten, write_config, write_times
from builders.studies import settings_of_units
from builders.towns import random_town

KILLED = -signal.SIGKILL
AWKWARD_NAME = "南京 'a' \"b\" $(touch c); d"
TARGETS = "covariates", "grids", "tables"
MOMENTS = [
    "write .*receipts/counts/2020.json",
    "write incomplete of work/grid.json",
    "rename work/units/2020/hierarchy.pickle",
    "write metadata of work/grid.json",
    "remove incomplete of work/units/2020/polygons.pickle",
    "rename work/known_counts/all/2020.pickle",
    "write logs/cut/.*",
    "remove incomplete of work/cut/.*",
    "rename work/pieces/.*pickle",
    "write .*receipts/covariate/lights-all.json",
    "rename results/covariates/lights/all.tif",
    "rename work/covariates/lights/all.pickle",
    "write metadata of work/summaries/.*",
    "rename work/methods/.*/findings.pickle",
    "write metadata of work/methods/.*/trend-0.windows",
    "rename work/methods/.*/kriged-0.windows",
    "remove work/methods/.*/(trend|kriged)-0.windows",
    "rename work/methods/.*/counts-0.windows",
    "remove results/grids/.*level0.*",
    "rename results/grids/rfrk/2020/500m.tif",
    "rename work/totals/.*",
    "remove incomplete of results/grids/.*",
    "rename results/tables/totals.csv",
    "write metadata of results/summary.txt",
]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in write_times(folder)}


def hidden(folder):
    return [path for part in ("results", "work") for path in (folder / part).rglob(".*")]


def two_units(folder, counts=(8, 20), **settings):
    shapes = [box(0, 0, 200, 200), box(200, 0, 400, 200)]
    return write_config(folder, settings_of_units(folder, shapes, list(counts), **settings))


def assert_grid(folder, row=(2, 2, 5, 5)):
    grid = read_band(folder / "results/grids/areal/2020/100m.tif")
    np.testing.assert_allclose(grid, [row] * 2, rtol=1e-6)


def test_a_run_killed_at_24_moments_ends_with_the_same_results_and_untouched_inputs(
    tmp_path, start
):
    raw, calm, folder = (tmp_path / f"{name} {AWKWARD_NAME}" for name in ("raw", "calm", "run"))
    town = random_town(raw, grid={"crs": CRS, "resolutions": [500]}, validation={"methods": []})
    town.settings["covariates"] = {"lights": town.settings["covariates"]["lights"]}
    config = write_config(raw, town.settings)
    inputs = contents(raw), write_times(raw), raw.stat().st_mtime_ns
    watched = start(config, calm, *TARGETS, wires=dict.fromkeys(MOMENTS, "note"))
    watched.output()
    assert set(watched.tripped()) == set(MOMENTS)
    expected, moments, drafts = contents(calm / "results"), list(MOMENTS), 0

    while moments:
        run = start(config, folder, *TARGETS, wires=dict.fromkeys(moments, "kill"))
        run.output(KILLED)
        moments.remove(run.tripped()[0])
        drafts += bool(hidden(folder))
        for name, content in contents(folder / "results").items():
            assert "/." in f"/{name}" or content == expected[name], (name, run.tripped())
    start(config, folder, *TARGETS).output()

    assert contents(folder / "results") == expected
    assert drafts >= 10
    assert not hidden(folder)
    assert (contents(raw), write_times(raw), raw.stat().st_mtime_ns) == inputs
    assert not list(tmp_path.rglob("c"))


@pytest.mark.parametrize("moment", ["import censusgrid.census.counts", "rename work/census/.*"])
def test_a_job_that_outlives_its_run_leaves_the_next_alone(tmp_path, start, moment):
    folder = tmp_path / "run"
    first = start(two_units(tmp_path), folder, "grids", wires={moment: "orphan"})
    assert first.process.wait() == KILLED
    start(two_units(tmp_path, [4, 40]), folder, "grids").output()
    finished = write_times(folder)
    first.release().output(KILLED)
    assert not rewritten(folder, finished)
    assert_grid(folder, [1, 1, 10, 10])


def test_a_folder_has_one_run_at_a_time_and_plain_snakemake_survives_a_kill(tmp_path, start):
    config, folder = two_units(tmp_path), tmp_path / "run"
    wires = {"rename work/grid.json": "hold"}
    first = start(config, folder, "grids", wires=wires, plain=True).until_tripped(*wires)
    for plain in (False, True):
        refusal = start(config, folder, "grids", plain=plain).output(1)
        assert refusal.endswith(f"Another run is using {folder}. Wait for it to end.\n")
        assert "Traceback" not in refusal
    assert "dry-run" in start(config, folder, "grids", "-n").output()
    (folder / "results").mkdir(exist_ok=True)
    (folder / "results/.unfinished.dropped.tif.draft-1").touch()
    first.kill().output(KILLED)
    start(config, folder, "grids", plain=True).output()
    assert_grid(folder)
    assert not hidden(folder)


def test_without_file_locks_a_run_works_and_a_second_is_still_refused(tmp_path, start):
    config, folder, wires = two_units(tmp_path), tmp_path / "run", {"flock": "refuse"}
    first = start(config, folder, "grids", wires=wires | {"rename work/grid.json": "hold"})
    first.until_tripped("rename work/grid.json")
    refusal = start(config, folder, "grids", wires=wires).output(1)
    assert "--unlock" in refusal
    assert "Traceback" not in refusal
    first.release().output()
    assert_grid(folder)


@pytest.mark.parametrize("moment", ["import geopandas", "rename work/grid.json"])
def test_ctrl_c_within_a_job_gives_one_line(tmp_path, start, moment):
    output = start(two_units(tmp_path), tmp_path, wires={moment: "interrupt"}).output(130)
    assert output == "\nInterrupted. The same command carries on from here.\n"
    assert not hidden(tmp_path)


def test_a_full_disk_is_named_and_leaves_no_result(tmp_path, start):
    write_raster(
        tmp_path / "a.tif", np.arange(8, dtype="f4").reshape(2, 4), north_up(X, Y + 200, 100)
    )
    config = two_units(tmp_path, covariates={"灯光": {"kind": "raster", "path": "a.tif"}})
    folder, targets = tmp_path / "run", ["covariates", "grids", "--keep-going"]
    # First Snakemake itself has no room, then a store, then the GeoTIFFs.
    for place in ("receipts", "logs/(covariate|mask)", "logs/(covariate|write_grids)"):
        output = start(config, folder, *targets, wires={f"write {place}/.*": "fill_disk"}).output(1)
        assert "The disk is full" in output
        assert "Traceback" not in output
        assert not list(folder.glob("results/grids/*/*/*"))
    assert not list(folder.glob("results/covariates/*/*"))
    start(config, folder, *targets).output()
    assert_grid(folder)
    np.testing.assert_allclose(
        read_band(folder / "results/covariates/灯光/all.tif").ravel(), range(8)
    )


def test_a_year_that_has_left_the_config_reaches_no_table(tmp_path, start):
    settings = settings_of_units(tmp_path, [box(0, 0, 200, 200)], validation={"methods": []})
    settings["census"]["levels"][0]["counts"]["value"] = {1987: "people", 2020: "people"}
    for years in ([1987, 2020], [2020]):
        start(write_config(tmp_path, settings | {"years": years}), tmp_path, *TARGETS).output()
        texts = [path.read_text() for path in tmp_path.glob("results/tables/*.csv")]
        assert any(",1987," in text for text in texts) == (1987 in years)
        assert json.loads((tmp_path / "results/study.json").read_text())["years"] == years


def test_an_input_among_the_results_is_refused_before_it_is_replaced(tmp_path, start):
    path = tmp_path / "results/covariates/a/all.tif"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"precious")
    config = two_units(tmp_path, covariates={"a": {"kind": "raster", "path": str(path)}})
    [line] = start(config, tmp_path).output(1).splitlines()
    assert "all.tif lies among the results" in line
    assert path.read_bytes() == b"precious"


def test_a_country_at_one_metre_is_refused_within_a_gigabyte(tmp_path, start):
    grid = {"crs": CRS, "resolutions": [1]}
    config = write_config(tmp_path, settings_of_units(tmp_path, [box(0, 0, 6e5, 8e5)], grid=grid))
    run = start(config, tmp_path, wires={"import censusgrid": "cap_memory"})
    assert "about 480.0 billion cells of 1 m; the limit is 40 billion" in run.output(1)
    assert len(run.tripped()) == 2
    assert not (tmp_path / "results/study.json").exists()


def test_an_unwritable_home_folder_does_not_stop_a_run(tmp_path, monkeypatch):
    (tmp_path / "home").write_text("Nothing can be made below a file, even by root.")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert "Traceback" not in censusgrid_run(two_units(tmp_path), tmp_path / "run", "grids")
    assert_grid(tmp_path / "run")


def test_ctrl_c_ends_a_job_that_is_deep_in_a_library(tmp_path, start):
    wires = {"rename results/grids/.*": "block"}
    run = start(two_units(tmp_path), tmp_path, "grids", wires=wires).until_tripped(*wires)
    run.process.send_signal(signal.SIGINT)
    assert run.output(130).endswith("Interrupted. The same command carries on from here.\n")
    assert not hidden(tmp_path)
