from pydantic import TypeAdapter

from censusgrid.config.covariates import Covariate
from censusgrid.core.files import save
from censusgrid.core.grid import Grid
from censusgrid.core.store import open_store
from censusgrid.covariates.build import build_covariate
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    spec: Covariate = TypeAdapter(Covariate).validate_json(job.params.covariate)
    grid, cuts = Grid.load(job.input.grid), [open_store([path]) for path in job.input.cuts]
    notes = build_covariate(job.wildcards.name, spec, grid, cuts, job.output.raster, job.threads)
    save(notes, job.output.notes)


run(main, globals())
