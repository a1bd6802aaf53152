"""A change reruns what depends on it and nothing else: plain Snakemake in a copied checkout."""

import os

import numpy as np
import pytest
import rasterio
from builders.geodata import CRS, read_band
from builders.runs import (
    copy_checkout,
    edited,
    planned_jobs,
    rewritten,
    rules_of,
    snakemake,
    write_config,
    write_times,
)
from builders.towns import random_town

PUBLISHING = {"list_contents", "write_tables", "write_report", "write_bundle"}
SCORING = {"score_census", "write_residuals", *PUBLISHING}
FROM_FIT = {"fit", "predict", "krige", "correct", "write_grids", *SCORING}
FROM_COVARIATE = {"covariate", "summarise", *FROM_FIT}
FROM_FILE = {"list_inputs", *FROM_COVARIATE}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    grid = {"crs": CRS, "resolutions": [500]}
    town = random_town(tmp_path_factory.mktemp("town"), grid=grid, validation={"methods": []})
    del town.settings["covariates"]["shops"]
    return town


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, town):
    """With a finished run, in the state to which every test returns it."""
    checkout = copy_checkout(tmp_path_factory.mktemp("copy") / "checkout")
    run(checkout, town)
    return checkout


def run(checkout, town, *flags, **changes):
    config = write_config(town.folder, town.settings | changes)
    return snakemake(checkout, "--cores", "all", "--configfile", config, *flags)


def planned(checkout, town, **changes):
    return planned_jobs(run(checkout, town, "--dry-run", **changes))


def covariates_among(jobs):
    return {job for job in jobs if job.startswith("covariate/")}


def test_plain_snakemake_builds_the_results(checkout, town):
    grid = read_band(checkout / "results/grids/rfrk/2020/500m.tif")
    assert np.nansum(grid) == pytest.approx(town.streets[2020].people.sum())
    assert "not validated" in (checkout / "results/summary.txt").read_text()


def test_a_second_run_does_nothing(checkout, town):
    before = {name: write_times(checkout / name) for name in ("results", "work", "logs")}
    assert "Nothing to be done" in run(checkout, town)
    assert before == {name: write_times(checkout / name) for name in before}


def test_a_covariates_setting_reruns_it_and_what_follows(checkout, town):
    covariates = town.settings["covariates"]
    changed = covariates | {"noise": covariates["noise"] | {"scale": 2}}
    jobs = planned(checkout, town, covariates=changed)
    assert covariates_among(jobs) == {"covariate/noise-all"}
    assert rules_of(jobs) == FROM_COVARIATE


def test_a_covariates_file_reruns_it_and_what_follows(checkout, town):
    with edited(town.folder / "lights.tif"):
        jobs = planned(checkout, town)
    assert covariates_among(jobs) == {"covariate/lights-all"}
    assert rules_of(jobs) == FROM_FILE


def test_dropping_a_covariate_refits_and_builds_none(checkout, town):
    jobs = planned(checkout, town, covariates={"noise": town.settings["covariates"]["noise"]})
    assert rules_of(jobs) == FROM_FILE - {"covariate"}


def test_new_counts_leave_pieces_and_covariates_alone(checkout, town):
    with edited(town.folder / "streets_2020.csv"):
        assert rules_of(planned(checkout, town)) == {"counts", "list_inputs", *FROM_FIT}


def test_a_new_mask_leaves_the_covariates_alone(checkout, town):
    assert "covariate" not in (rules := rules_of(planned(checkout, town, mask=None)))
    assert rules >= {"mask", "summarise", *FROM_FIT}


@pytest.mark.parametrize(
    ("changes", "rules"),
    [({"seed": 1}, FROM_FIT), ({"name": "other"}, PUBLISHING)],
)
def test_a_setting_reruns_the_rules_that_read_it(checkout, town, changes, rules):
    assert rules_of(planned(checkout, town, **changes)) == rules


@pytest.mark.parametrize(
    ("module", "rules"),
    [
        ("kriging/solvers.py", FROM_FIT - {"fit"}),
        ("methods/stepwise/fitting.py", FROM_FIT),
        ("covariates/derived.py", set()),
    ],
)
def test_editing_a_module_reruns_the_rules_that_use_it(checkout, town, module, rules):
    """A temporary trend is predicted again for whichever rule needs it."""
    with edited(checkout / "src/censusgrid" / module, b"EDITED = True\n"):
        assert rules_of(planned(checkout, town)) == rules


def test_a_figure_is_drawn_again_if_it_is_missing_but_not_if_it_was_edited(checkout, town):
    figure = next(checkout.glob("results/figures/*.svg"))
    with edited(figure):
        assert not planned(checkout, town)
        figure.unlink()
        assert rules_of(planned(checkout, town)) == {"write_report", "write_bundle"}


def test_an_older_file_in_a_covariates_place_is_noticed(checkout, town):
    covariate = checkout / "results/covariates/noise/all.tif"
    values, logs = read_band(covariate), write_times(checkout / "logs")
    with rasterio.open(town.folder / "noise.tif", "r+") as raster:
        raster.write(raster.read() + 5)
    os.utime(town.folder / "noise.tif", (1e9, 1e9))
    (own := checkout / "results/figures/mine.txt").write_text("notes")
    run(checkout, town)
    assert own.read_text() == "notes"

    jobs = {name.removesuffix(".log") for name in rewritten(checkout / "logs", logs)}
    assert covariates_among(jobs) == {"covariate/noise-all"}
    assert rules_of(jobs) == FROM_FILE
    np.testing.assert_allclose(read_band(covariate), values + 5, rtol=1e-6)


def test_one_years_counts_leave_the_other_years_unpooled_fit_alone(checkout, tmp_path):
    settings = {"methods": ["blend"], "blend": {"pool_years": False}, "covariates": {}}
    town = random_town(tmp_path, years=[2010, 2020], grid={"resolutions": [500]}, **settings)
    flags = "grids", "--directory", tmp_path / "run"
    config = write_config(town.folder, town.settings)
    snakemake(checkout, *flags, "--cores", "all", "--configfile", config)
    town.write_counts(2020, town.streets[2020].people + 1)
    jobs = planned_jobs(snakemake(checkout, *flags, "--dry-run", "--configfile", config))
    assert "fit/blend-all-500m-2020" in jobs
    assert not any("2010" in job for job in jobs)
