"""What the report reads."""

from typing import Any

from censusgrid.fit.registry import METHODS
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill
from censusgrid.workflow.plan import Inputs, Plan, Step

_TABLES = ["accuracy", "totals", "importance", "fits", "learners", "moran", "residuals"]
_TABLES += ["notes", "inputs"]


def _kriged_steps(plan: Plan) -> list[tuple[str, int, int]]:
    """Method, year and resolution."""
    study = plan.study
    return [
        (method, year, size)
        for method in study.methods
        if METHODS[method].residuals
        for year in study.years
        for size in METHODS[method].steps(study.grid.resolutions)
    ]


def report_params(plan: Plan) -> dict[str, Any]:
    study = plan.study
    return {
        "kriged": _kriged_steps(plan),
        "simulated": plan.simulated,
        "validated": study.validated_methods(),
        "estimated": {year: each.censuses for year, each in study.timeline.estimates.items()},
        "read": study.timeline.read,
        "products": list(study.compare),
        "built_years": study.sdg.built_period(study.covariates, study.years) if study.sdg else (),
        "regressions": _regressions(plan),
    }


def report_inputs(plan: Plan) -> Inputs:
    study = plan.study
    inputs: Inputs = {
        "contents": paths.CONTENTS,
        "tables": [fill(paths.TABLE, table=name) for name in _TABLES]
        + [paths.COMPARISON, paths.AGREEMENT] * bool(study.compare)
        + [paths.SDG_UNITS, paths.SDG_CLASSES] * bool(study.sdg),
        "sdg_cells": [paths.SDG_CELL_RASTER] * bool(study.sdg),
        "coefficients": [
            fill(paths.COEFFICIENTS, method=method, year=study.years[-1])
            for method in _regressions(plan)
        ],
        "covariates": plan.predictors(study.years[-1], EVERY),
        # Every tile finds the same one.
        "variograms": [
            Step(method, EVERY, size).path(paths.VARIOGRAM, year=year, tile=0)
            for method, year, size in _kriged_steps(plan)
        ],
    }
    for year in study.timeline.with_counts:
        inputs[keyed("census", year)] = fill(paths.CENSUS, year=year)
    for year in study.years:
        inputs |= plan.land(year)
        inputs[keyed("polygons", year)] = plan.units(paths.POLYGONS, year)
        if year in study.timeline.counted:
            scores = fill(paths.CENSUS_SCORES, method=study.methods[0], year=year)
            inputs[keyed("scores", year)] = scores
        for method in study.methods:
            inputs[keyed("grids", (method, year))] = plan.grids(method, year)
        for name in study.compare:
            inputs[keyed("differences", (name, year))] = fill(
                paths.DIFFERENCES, name=name, year=year
            )
    return inputs


def _regressions(plan: Plan) -> list[str]:
    return [method for method in plan.study.methods if METHODS[method].coefficients]
