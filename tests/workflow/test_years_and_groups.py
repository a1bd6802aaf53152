"""A year between censuses, with groups and redrawn borders, through the real workflow."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import rasterio
from builders.geodata import X, Y, north_up, write_raster
from builders.runs import censusgrid_run, planned_jobs, write_config
from builders.strips import strip_bands, strip_settings, write_strip
from numpy.testing import assert_allclose


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("between")
    write_strip(folder / "old.gpkg", (0, 150, 400), "pq", "WE")
    (folder / "old.csv").write_text("street,n,f,m\np,300,300,0\nq,50,0,50\nTotal,350,300,50\n")
    keys = {
        "path": {2010: "old.csv", 2020: "street.csv"},
        "value": "n",
        "breakdowns": {"sex": {"=f {0}": "f", "m": "m"}},
    }
    tables = {"street": ("street,n,f,m a,10,5,5 b,20,10,10 c,30,15,15 d,40,20,20", keys)}
    census = {"boundaries": {2010: "old.gpkg", 2020: "strip.gpkg"}}
    settings = strip_settings(folder, tables, census, years=[2015, 2020])
    (folder / "truth.csv").write_text("street,year,n\na,2020,14\nb,2020,16\nc,2020,30\nd,2020,40\n")
    truth = {"path": "truth.csv", "year": "year", "value": "n"}
    for year, share in [(2015, 0.1), (2020, 0.2)]:
        write_raster(folder / f"{year}.tif", np.full((1, 4), share), north_up(X, Y + 100, 100))
    settings |= {
        "validation": {"methods": []},
        "reference": {
            "truth": {"kind": "units", "boundaries": "strip.gpkg", "id": "street", "counts": truth}
        },
        "covariates": {"built": {"kind": "raster", "path": {2015: "2015.tif", 2020: "2020.tif"}}},
        "sdg": {"unit": "share"},
        "compare": {"other": {"path": "2020.tif"}},
    }
    censusgrid_run(write_config(folder, settings), folder / "run", "--cores", "1")
    return folder, settings


def test_the_grid_is_interpolated_and_says_so_everywhere(study):
    results = study[0] / "run/results"
    bands = strip_bands(results / "grids/areal/2015/100m.tif")
    assert_allclose(bands[:2], [[105, 65, 25, 30], [102.5, 55, 7.5, 10]], 1e-6)
    kinds = {"2015": "interpolated", "2020": "census"}
    assert {path.name for path in (results / "grids/areal").iterdir()} == set(kinds)
    for year, kind in kinds.items():
        with rasterio.open(results / f"grids/areal/{year}/200m.tif") as raster:
            assert raster.tags()["counts"] == kind
    contents = json.loads((results / "study.json").read_text())
    assert contents["counts"] == kinds
    assert contents["breakdowns"]["2015"] == {"sex": ["=f {0}", "m"]}

    tables = {path.stem: pd.read_csv(path, dtype={"year": str}) for path in results.glob("*/*.csv")}
    for name in ("totals", "groups", "agreement"):
        assert dict(tables[name][["year", "counts"]].to_numpy()) == kinds
    assert set(tables["accuracy"].year) == {"2020"}
    row = tables["groups"].query("year == '2015' and id == 'b'").iloc[0]
    assert (row.group, row.census, row.grid) == ("'=f {0}", pytest.approx(55), pytest.approx(55))
    assert "interpolated from the censuses of 2010 and 2020" in set(tables["notes"].note)
    assert (
        "2015: no census, so the counts are interpolated" in (results / "summary.txt").read_text()
    )


def test_the_notes_cover_a_census_that_is_not_mapped(study):
    notes = pd.read_csv(study[0] / "run/results/tables/notes.csv")
    assert notes.note[notes.subject == "counts of 2010"].str.contains("as a total of 350").any()


def test_the_indicator_the_comparison_and_the_bundle_say_so_too(study):
    results = study[0] / "run/results"
    whole = pd.read_csv(results / "tables/sdg.csv").iloc[0]
    assert (whole.start_counts, whole.end_counts) == ("interpolated", "census")
    assert whole.ratio == pytest.approx(1 / np.log(100 / 225), abs=1e-5)
    with rasterio.open(results / "sdg/cells.tif") as raster:
        assert raster.tags()["start_counts"] == "interpolated"
    notes = (results / "tables/notes.csv").read_text()
    assert "2015 are interpolated, so the population growth rate is estimated" in notes
    assert "not scored on the census, since the counts of 2015 are interpolated" in notes
    with ZipFile(results / "bundle/study.zip") as bundle:
        readme = bundle.read("README.md").decode()
    assert "- 2015 had no census: its counts are interpolated\n- Cell" in readme
    assert "Further bands hold the groups" in readme


def test_a_long_reference_scores_the_years_that_it_has(study):
    tables = study[0] / "run/results/tables"
    scores = pd.read_csv(tables / "accuracy.csv").query("against == 'truth' and resolution == 100")
    assert scores[["year", "mae"]].to_numpy().tolist() == [[2020, 2]]
    assert "2015 is not scored against truth" in (tables / "notes.csv").read_text()


def test_it_is_neither_pooled_nor_validated_and_reruns_nothing_of_a_census(study):
    folder, settings = study
    more = {"years": [2015, 2018, 2020], "methods": ["areal", "mlr"], "validation": {}}
    plan = censusgrid_run(write_config(folder, settings | more), folder / "run", "--dry-run")
    jobs = planned_jobs(plan)
    assert {"interpolate/2018", "fit/mlr-all-200m-2018", "score_census/areal-2020"} <= jobs
    assert not jobs & {"grid", "counts/2020", "interpolate/2015", "write_grids/areal-2020"}
    jobs_with_inputs = re.findall(r"input: (.*)\n.*\n +log: logs/(.*)\.log", plan)
    reads = {job: files for files, job in jobs_with_inputs}
    assert set(re.findall(r"/(20\d\d)\b", reads["fit/mlr-all-200m-all"])) == {"2020"}
    assert re.findall(r"census/(\d+)", reads["hide_counts"]) == ["2020"]
    assert not jobs & {"score_census/areal-2015", "score_census/areal-2018"}
