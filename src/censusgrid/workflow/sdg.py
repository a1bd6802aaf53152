"""The inputs of the rule for SDG indicator 11.3.1."""

from censusgrid.config.sdg import Sdg
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import fill
from censusgrid.workflow.plan import Inputs, Plan, covariate_vintage


def sdg_inputs(plan: Plan, sdg: Sdg) -> Inputs:
    study, period = plan.study, sdg.period(plan.study.years)
    published = study.methods[0]
    same_units = len(set(map(plan.unit_vintage, period))) == 1
    inputs: Inputs = {"hierarchy": plan.units(paths.HIERARCHY, period[1])}
    for year in period:
        inputs |= plan.land(year)
        inputs[keyed("counts", year)] = plan.finest(paths.COUNTS, published, year)
        inputs[keyed("polygons", year)] = [] if same_units else [plan.units(paths.POLYGONS, year)]
        inputs[keyed("built", year)] = [
            fill(paths.COVARIATE, name=name, vintage=covariate_vintage(study, name, year))
            for name in sdg.covariates()
        ]
    # Counts are used only once they have passed the checks of `write_grids`.
    inputs["verified"] = [fill(paths.TOTALS, method=published, year=year) for year in period]
    return inputs
