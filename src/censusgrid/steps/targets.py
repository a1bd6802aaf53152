"""Every step, and the files that each target of a run stands for."""

from pathlib import Path

from censusgrid import layout
from censusgrid.plan import Plan
from censusgrid.steps import mapping, preparing, publishing, scoring
from censusgrid.steps.graph import Output, Step, files_in

STEPS: list[type[Step]] = [
    each
    for module in (preparing, mapping, scoring, publishing)
    for each in vars(module).values()
    if isinstance(each, type) and each.__module__ == module.__name__ and hasattr(each, "run")
]


def covariates(plan: Plan) -> list[Output]:
    """With the pieces: all that can be built without the counts."""
    names = [name for name in sorted(plan.study.covariates) if not plan.reads_counts(name)]
    files = publishing.WriteOutlines().outputs(plan)
    for year in plan.study.years:
        files += [preparing.Covariate.of(plan, n, year).output(layout.COVARIATE) for n in names]
        files += [
            each for each in files_in(preparing.partition(plan, year)) if isinstance(each, Output)
        ]
    return files


def files_of(target: str, plan: Plan, folder: Path) -> list[Output]:
    """`target` is one of `layout.TARGETS`."""
    grids = [publishing.CONTENTS, *publishing.all_grids(plan)]
    downloads = publishing.ListDownloads().outputs(plan)
    match target:
        case "downloads":
            return downloads
        case "covariates":
            return covariates(plan)
        case "grids":
            return grids
        case "tables":
            return grids + downloads + publishing.tables(plan)
        case "report":
            return publishing.WriteReport().outputs(plan)[:1]
        case "exports":
            return grids + publishing.exports(plan)
        case "bundle":
            return publishing.WriteBundle().outputs(plan)
    # Exports that an earlier run made would otherwise fall behind the grids.
    exporting = plan.study.exports.always or (folder / layout.EXPORTS).exists()
    parts = ["tables", "report", "bundle", *["exports"] * exporting]
    rasters = [each for each in covariates(plan) if each.path.startswith(layout.RESULTS)]
    files = [file for part in parts for file in files_of(part, plan, folder)]
    return files + rasters + publishing.model_rasters(plan)
