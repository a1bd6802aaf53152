"""Which files a study exports."""

from censusgrid.workflow.paths import fill
from censusgrid.workflow.plan import Plan

FOLDER = "results/exports"
WHOLE = FOLDER + "/{year}/whole_{resolution}m.tif"
CELLS = FOLDER + "/{year}/cells_{resolution}m.parquet"
CELLS_CSV = FOLDER + "/{year}/cells_{resolution}m.csv"


def per_resolution(plan: Plan, pattern: str) -> list[str]:
    return [fill(pattern, resolution=size) for size in plan.study.grid.resolutions]


def exported_files(plan: Plan) -> list[str]:
    """For an input function, since it waits for the grid's size."""
    settings, patterns = plan.study.exports, per_resolution(plan, WHOLE)
    if settings.tables:
        grid = plan.grid()
        patterns += per_resolution(plan, CELLS)
        patterns += [
            fill(CELLS_CSV, resolution=size)
            for size in grid.resolutions
            if sum(grid.frame(each, size).cells for each in grid.windows) <= settings.csv_max_cells
        ]
    return [fill(pattern, year=year) for year in plan.study.years for pattern in patterns]
