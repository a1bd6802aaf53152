"""What the report reads."""

from censusgrid.fit.registry import METHODS
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill
from censusgrid.workflow.plan import Inputs, Plan, Step

_TABLES = ["accuracy", "totals", "importance", "fits", "notes", "inputs"]


def kriged_steps(plan: Plan) -> list[tuple[str, int, int]]:
    """Method, year and resolution."""
    study = plan.study
    return [
        (method, year, size)
        for method in study.methods
        if METHODS[method].residuals
        for year in study.years
        for size in METHODS[method].steps(study.grid.resolutions)
    ]


def report_inputs(plan: Plan) -> Inputs:
    study = plan.study
    inputs: Inputs = {
        "contents": paths.CONTENTS,
        "tables": [fill(paths.TABLE, table=name) for name in _TABLES],
        "covariates": plan.predictors(study.years[-1], EVERY),
        # Every tile finds the same one.
        "variograms": [
            Step(method, EVERY, size).path(paths.VARIOGRAM, year=year, tile=0)
            for method, year, size in kriged_steps(plan)
        ],
    }
    for year in study.years:
        inputs |= plan.land(year)
        inputs[keyed("census", year)] = fill(paths.CENSUS, year=year)
        inputs[keyed("polygons", year)] = plan.units(paths.POLYGONS, year)
        if year in study.timeline.counted:
            scores = fill(paths.CENSUS_SCORES, method=study.methods[0], year=year)
            inputs[keyed("scores", year)] = scores
        for method in study.methods:
            inputs[keyed("grids", (method, year))] = plan.grids(method, year)
    return inputs
