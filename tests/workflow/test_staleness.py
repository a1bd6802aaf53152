"""Results follow from the content of inputs and settings, whatever happened to the bookkeeping."""

import os
import shutil
import time

import geopandas as gpd
import numpy as np
import pytest
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import censusgrid_run, planned_jobs, rules_of, write_config
from builders.studies import settings_of_units

from censusgrid.core.formats import files_behind
from censusgrid.workflow.receipts import Receipts

GRID = "results/grids/weighted/2020/100m.tif"
VRT = """<VRTDataset rasterXSize="4" rasterYSize="1"><SRS>{crs}</SRS>
<GeoTransform>{x}, 100, 0, {y}, 0, -100</GeoTransform><VRTRasterBand dataType="Float32" band="1">
<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>
</VRTRasterBand></VRTDataset>"""


def write_lights(folder, values):
    write_raster(folder / "lights.tif", np.float32([values]), north_up(X, Y + 100, 100))


def configure(folder, column="people"):
    counts = {"path": "counts.csv", "value": column}
    census = {"boundaries": "units.gpkg", "levels": [{"name": "u", "id": "unit", "counts": counts}]}
    return write_config(
        folder,
        {
            "years": [2020],
            "census": census,
            "grid": {"crs": CRS, "resolutions": [100]},
            "covariates": {"lights": {"kind": "raster", "path": "lights.vrt"}},
            "methods": ["weighted"],
            "weighted": {"by": "lights"},
        },
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    settings_of_units(folder, [box(0, 0, 200, 100), box(200, 0, 400, 100)])
    (folder / "counts.csv").write_text("unit,people,homes\nu0,20,8\nu1,40,4\n")
    write_lights(folder, [1, 3, 1, 1])
    (folder / "lights.vrt").write_text(VRT.format(crs=CRS, x=X, y=Y + 100, source="lights.tif"))
    censusgrid_run(configure(folder), folder, "grids")
    np.testing.assert_allclose(read_band(folder / GRID), [[5, 15, 20, 20]])
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """Copied without Snakemake's records, and with every file's time of now."""
    options = {"ignore": shutil.ignore_patterns(".snakemake"), "copy_function": shutil.copy}
    return shutil.copytree(finished, tmp_path / "moved", **options)


def grid_after_a_run(study, target="grids"):
    censusgrid_run(study / "study.yaml", study, target)
    return read_band(study / GRID)[0]


def planned(study):
    return rules_of(planned_jobs(censusgrid_run(study / "study.yaml", study, "grids", "-n")))


def triple_in_place(study):
    """The size and the time stay."""
    table = study / "counts.csv"
    before = table.stat()
    table.write_text("unit,people,homes\nu0,60,8\nu1,80,4\n")
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_moving_copying_and_touching_rerun_nothing(study):
    for path in [*study.glob("*.*"), *study.glob("work/units/*/*")]:
        path.touch()
    assert "up to date" in censusgrid_run(study / "study.yaml", study, "grids")


def test_without_work_an_unchanged_study_only_lays_its_grid(study):
    shutil.rmtree(study / "work")
    output = censusgrid_run(study / "study.yaml", study, "grids")
    assert "lay_grid" in output
    assert not any(rule in output for rule in ("covariate", "fit", "write_grids"))


@pytest.mark.parametrize(
    ("lost", "target"), [("work", GRID), ("work/census", "grids"), ("receipts", "grids")]
)
def test_new_counts_are_mapped_whatever_was_deleted(study, lost, target):
    shutil.rmtree(study / lost)
    triple_in_place(study)
    np.testing.assert_allclose(grid_after_a_run(study, target), [15, 45, 40, 40])


def test_another_column_is_mapped_though_the_results_are_dated_tomorrow(study):
    for path in [*study.glob("results/**/*"), *study.glob("work/**/*")]:
        os.utime(path, (time.time() + 86_400,) * 2)
    configure(study, "homes")
    np.testing.assert_allclose(grid_after_a_run(study), [2, 6, 2, 2])


def test_a_new_column_of_the_boundaries_rebuilds_no_covariate(study):
    gpd.read_file(study / "units.gpkg").assign(note="new").to_file(study / "units.gpkg")
    output = censusgrid_run(study / "study.yaml", study, "grids")
    assert "counts" in output
    assert "covariate" not in output


def test_the_source_of_a_vrt_is_watched(study):
    write_lights(study, [3, 1, 1, 1])
    np.testing.assert_allclose(grid_after_a_run(study), [15, 5, 20, 20])


def test_damaged_work_and_a_replaced_result_are_made_again(study):
    shutil.copy(study / "lights.tif", study / GRID)
    assert planned(study) == {"write_grids", "list_contents"}
    for name in ("work/census/2020.pickle", "work/grid.json", "work/cut/all/0.windows"):
        (study / name).write_bytes((study / name).read_bytes()[:40])
    np.testing.assert_allclose(grid_after_a_run(study), [5, 15, 20, 20])


def test_a_file_in_the_place_of_a_folder_is_named(study):
    shutil.rmtree(study / "work")
    (study / "work").touch()
    output = censusgrid_run(study / "study.yaml", study, "grids", succeeds=False)
    assert output.strip() == f"{study / 'work'} must be a folder. Move it out of the way."


def test_a_remembered_checksum_notices_an_edit_that_keeps_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr("censusgrid.workflow.receipts._CLOCK_TICK_SECONDS", 0)
    (path := tmp_path / "large").write_bytes(bytes(2**20))
    receipts, before = Receipts(tmp_path), path.stat()
    first = receipts.checksum(path)
    assert [first] == [memo.read_text().split()[-1] for memo in tmp_path.glob("receipts/*/*")]
    time.sleep(0.02)
    path.write_bytes(b"a" * 2**20)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert receipts.checksum(path) != first


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("deep/inner.vrt", {"inner.vrt", "b.tif", "b.tfw", "b.tif.aux.xml"}),
        ('NETCDF:"c.nc":heat', {"c.nc"}),
        ("/vsizip/d.zip/e.tif", {"d.zip"}),
        ("f.gdb", {"table"}),
        ("G.SHP", {"G.SHP", "G.DBF"}),
        ("a.vrt", set()),
    ],
)
def test_the_files_behind_a_vrt(tmp_path, source, expected):
    names = "deep/b.tif deep/b.tfw deep/b.tif.aux.xml deep/b.csv c.nc d.zip f.gdb/table G.SHP G.DBF"
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("content")
    for name, inner in [("a.vrt", source), ("deep/inner.vrt", "b.tif")]:
        (tmp_path / name).write_text(VRT.format(crs=CRS, x=X, y=Y, source=inner))
    assert {path.name for path in files_behind(tmp_path / "a.vrt")} == {"a.vrt", *expected}
