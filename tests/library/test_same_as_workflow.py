"""The functions on objects give the workflow's numbers, with several years, gaps and a mask."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rioxarray
from builders.geodata import CRS, read_band
from builders.runs import censusgrid_run, write_config
from builders.towns import random_town

import censusgrid as cg
from censusgrid import layout
from censusgrid.config.methods import METHODS
from censusgrid.steps.graph import Output, files_in
from censusgrid.steps.mapping import WriteGrids
from censusgrid.steps.preparing import LayGrid
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.job import carry_out
from censusgrid.workflow.rules import Run

YEARS = [2010, 2014, 2020]
COUNTS, OF_DISTRICTS = {2010: "then", 2020: "now"}, {2010: "all_then", 2020: "all_now"}
pytestmark = pytest.mark.filterwarnings("ignore::censusgrid.ResultWarning")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """As a config with its files, and as arguments."""
    town = random_town(tmp_path_factory.mktemp("town"), known_share=0.8, years=[2020])
    folder, units = town.folder, town.streets[2020]
    units = units.assign(now=units.people, then=units.people // 2 + np.arange(len(units)))
    for column in COUNTS.values():
        units[f"all_{column}"] = units.groupby("district")[column].transform("sum")
        units[column] = units[column].where(units.known)
    units.to_file(folder / "units.gpkg")
    lights = rioxarray.open_rasterio(folder / "lights.tif").squeeze("band", drop=True).load()
    lights[20:30, 10:40] = np.nan
    lights.rio.to_raster(folder / "gappy.tif")

    shared = {key: town.settings[key] for key in ("weighted", "stepwise", "learners")}
    shared |= {"years": YEARS, "seed": 3}
    levels = [
        {"name": "district", "id": "district", "counts": {"value": OF_DISTRICTS}},
        {"name": "street", "id": "street", "counts": {"value": COUNTS}},
    ]
    config = shared | {
        "census": {"boundaries": "units.gpkg", "levels": levels},
        "grid": {"crs": CRS},
        "mask": {"path": "water.gpkg"},
        "covariates": {
            "lights": {"kind": "raster", "path": "gappy.tif"},
            "shops": {"kind": "density", "path": "shops.parquet"},
            "water": {"kind": "classes", "path": "water.gpkg"},
        },
    }
    water = gpd.read_file(folder / "water.gpkg")
    layers = {"lights": lights, "shops": gpd.read_parquet(folder / "shops.parquet"), "water": water}
    arguments = shared | {"units": units, "counts": COUNTS, "covariates": layers, "mask": water}
    return folder, config, arguments | {"parents": {"district": OF_DISTRICTS}}


def written(folder, method):
    return [read_band(folder / f"results/grids/{method}/{year}/100m.tif") for year in YEARS]


@pytest.fixture(scope="module")
def jobs(town):
    """Runs a step's job, and those before it, on disk as the workflow does but in this process."""
    folder, config, _ = town
    settings = {"study": str(write_config(folder, config | {"methods": list(METHODS)}))}
    invocation = Invocation([], settings, folder / "jobs", is_dry=True)
    run, done = Run(invocation, lambda: folder / "jobs" / layout.GRID), set()

    def make(step):
        if step not in done:
            work = run.work(type(step))({k: str(v) for k, v in vars(step).items()}, None)
            for need in filter(lambda each: isinstance(each, Output), files_in(work.needs)):
                make(need.step)
            carry_out(work)
            done.add(step)

    make(LayGrid())
    return make


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_grids_of_the_workflows_jobs(town, jobs, method):
    folder, _, arguments = town
    for year in YEARS:
        jobs(WriteGrids(method, year))
    grid = cg.disaggregate(**arguments, method=method)
    np.testing.assert_array_equal(grid.values, written(folder / "jobs", method))
    assert grid.year.values.tolist() == YEARS


def test_grids_scores_and_notes_are_those_of_a_real_run(town, tmp_path):
    folder, config, arguments = town
    changes = {"methods": ["blend"], "validation": {"folds": 2}}
    censusgrid_run(write_config(folder, config | changes), tmp_path, "tables")
    grid = cg.disaggregate(**arguments)
    np.testing.assert_array_equal(grid.values, written(tmp_path, "blend"))
    stored = cg.open_grids(tmp_path)
    assert (grid.rio.transform(), grid.rio.crs) == (stored.rio.transform(), stored.rio.crs)

    table = pd.read_csv(tmp_path / "results/tables/accuracy.csv")
    pd.testing.assert_frame_equal(cg.cross_validate(**arguments, folds=2), table, check_dtype=False)
    [gaps] = pd.read_csv(tmp_path / "results/tables/notes.csv").query("subject == 'lights'").note
    assert f"lights: {gaps}" in grid.attrs["notes"]
