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
    contents, study = Contents.load(job.input.contents), job.params.study
    censuses = {year: _census_of(job, year) for year in contents.years}
    counts = {year: census.counts for year, census in censuses.items()}
    unmapped = [year for year in study["read"] if year not in counts]
    counts |= {year: load(path) for year, path in inputs_by(job, "census", unmapped).items()}
    return Results(
        contents,
        study["simulated"],
        Grid.load(job.input.grid),
        inputs_by(job, "grids", product(contents.methods, contents.years)),
        censuses,
        job.input.covariates,
        dict(zip(study["kriged"], map(load, job.input.variograms), strict=True)),
        {Path(path).stem: path for path in job.input.tables},
        study["validated"],
        study["estimated"],
        {year: counts[year].notes for year in sorted(counts)},
        inputs_by(job, "differences", product(study["products"], contents.years)),
        next(iter(job.input.sdg_cells), None),
        study["built_years"],
        dict(zip(study["regressions"], job.input.coefficients, strict=True)),
    )
