"""The inputs of the report's job as the library's `Results`."""

from itertools import product
from pathlib import Path

from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.publish.contents import Contents
from censusgrid.report.results import CensusYear, Results
from censusgrid.workflow.job import Job, inputs_by, keyed
from censusgrid.workflow.loading import land_of


def _census_of(job: Job, year: int) -> CensusYear:
    land = land_of(job, year)
    scores = load(path) if (path := job.input.get(keyed("scores", year))) else []
    finest = (score.estimates for score in scores if score.resolution == land.grid.finest)
    return CensusYear(
        load(job.input[keyed("census", year)]),
        job.input[keyed("polygons", year)],
        land.unit_area,
        next((estimates for estimates in finest if estimates is not None), None),
    )


def results_of(job: Job) -> Results:
    contents = Contents.load(job.input.contents)
    return Results(
        contents,
        job.params.simulated,
        Grid.load(job.input.grid),
        inputs_by(job, "grids", product(contents.methods, contents.years)),
        {year: _census_of(job, year) for year in contents.years},
        job.input.covariates,
        dict(zip(job.params.kriged, map(load, job.input.variograms), strict=True)),
        {Path(path).stem: path for path in job.input.tables},
        job.params.validated,
    )
