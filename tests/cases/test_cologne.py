"""Cologne, scored by an independent script on its census grid."""

import runpy

import pandas as pd
import pytest
from builders.runs import REPOSITORY
from builders.studies import piece_table

from censusgrid.config.loading import load_study, read_settings
from censusgrid.config.study import Study
from censusgrid.pipeline import prepare
from censusgrid.validation.against_reference import Referenced, score_on_grid

SHARED = REPOSITORY.parent / "shared"
CASE = SHARED / "cases" / "cologne"

pytestmark = pytest.mark.skipif(not CASE.is_dir(), reason="Cologne's data is not in ../shared")


@pytest.fixture(scope="module")
def cologne(tmp_path_factory):
    return prepare(load_study(CASE / "config.yaml"), tmp_path_factory.mktemp("cologne"))


@pytest.fixture(scope="module")
def grids(cologne):
    return cologne.write("rfrk")[2022]


def script_score(grids, size):
    return runpy.run_path(SHARED / "score.py")["score"](grids[100], CASE / "truth/2022.tif", size)


@pytest.mark.parametrize(("size", "yardstick"), [(100, 45.2), (1000, 16.7)])
def test_rfrk_misplaces_no_more_than_the_articles_r_code(grids, size, yardstick):
    assert script_score(grids, size)["misplaced"] <= yardstick


def test_reference_scores_agree_with_the_script(cologne, grids):
    spec = cologne.study.reference["census_grid"].at(2022)
    scores = score_on_grid(
        "truth", Referenced(spec, 2022, cologne.years[2022].partition, {"rfrk": grids})
    )
    assert [score.resolution for score in scores] == [1000, 500, 100]
    for score in scores:
        expected = script_score(grids, score.resolution)
        assert score.measures["pct_misplaced"] == pytest.approx(expected["misplaced"], abs=0.011)
        assert score.measures["rmse"] == pytest.approx(expected["rmse"], abs=0.11)
        assert score.measures["r2"] == pytest.approx(expected["r2"], abs=0.0011)


def test_a_partial_census_keeps_the_known_quarters_and_all_districts(tmp_path):
    settings = read_settings(CASE / "config.yaml")
    settings["census"]["levels"][1]["counts"]["path"] = "stadtteile_counts_partial.csv"
    settings["covariates"] = {name: settings["covariates"][name] for name in ("pois", "ndvi")}
    prepared = prepare(Study.model_validate(settings, context={"folder": CASE}), tmp_path)
    quarters, districts = (
        pd.read_csv(CASE / name, dtype={"code": str}, index_col="code")
        for name in ("stadtteile_counts_partial.csv", "stadtbezirke_counts.csv")
    )
    assert quarters.pop2022.isna().any()
    for year, counts in prepared.counts("rfrk").items():
        people = piece_table(prepared.years[year], counts).groupby("unit").people.sum()
        known = quarters[f"pop{year}"].dropna()
        assert people[known.index].to_dict() == pytest.approx(known.to_dict(), rel=1e-6)
        # A quarter's code starts with its district's.
        by_district = people.groupby(people.index.str[0]).sum().to_dict()
        assert by_district == pytest.approx(districts[f"pop{year}"].to_dict(), rel=1e-6)
