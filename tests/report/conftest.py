import contextlib
from types import SimpleNamespace

import pytest
from builders.geodata import CRS
from builders.reports import town_with_features
from builders.runs import censusgrid_run, write_config
from builders.towns import random_town

from censusgrid.steps.publishing import WriteReport
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.job import needs_of
from censusgrid.workflow.rules import Run


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished study, whose names would do harm if they were taken for code."""
    town = random_town(
        tmp_path_factory.mktemp("town"),
        years=(2010, 2020),
        name="南京 Köln </script><script>alert(1)</script>",
        variable={"name": "=1+1 $x$ stock", "unit": "<b>yuan</b>"},
        grid={"crs": CRS, "resolutions": [500, 100]},
        methods=["areal", "mlrk"],
        validation={"folds": 2},
    )
    town.settings["covariates"] = {
        "夜间灯光": town.settings["covariates"]["lights"] | {"licence": "=CC BY, © <Bureau>\x07"}
    }
    town.settings["census"]["levels"][1]["name"] = "街道"
    return finished(town)


@pytest.fixture(scope="session")
def full_run(tmp_path_factory):
    return finished(town_with_features(tmp_path_factory.mktemp("features")), "report")


@pytest.fixture
def results(run):
    yield from read(run)


@pytest.fixture
def full_results(full_run):
    yield from read(full_run)


def finished(town, *targets):
    config, folder = write_config(town.folder, town.settings), town.folder / "run"
    censusgrid_run(config, folder, *targets, "--cores", "1")
    return SimpleNamespace(
        town=town,
        config=config,
        folder=folder,
        page=folder / "results/report.html",
        figures=folder / "results/figures",
    )


def read(run):
    """As the report's job does."""
    with contextlib.chdir(run.folder):
        study = Run(Invocation([run.config], {}, is_dry=True), lambda: "work/grid.json")
        yield needs_of(study.work(WriteReport)({}, None))["results"]
