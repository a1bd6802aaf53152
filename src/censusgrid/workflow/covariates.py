"""What the jobs that build a covariate share."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from censusgrid.config.covariates import Covariate
from censusgrid.core.files import save
from censusgrid.core.grid import Grid
from censusgrid.core.store import open_store
from censusgrid.covariates.build import build_covariate
from censusgrid.workflow.job import Job


def write_covariate(job: Job, given: Sequence[object]) -> None:
    spec: Covariate = TypeAdapter(Covariate).validate_json(job.params.covariate)
    grid, cuts = Grid.load(job.input.grid), [open_store([path]) for path in job.input.cuts]
    name, path = job.wildcards.name, job.output.raster
    save(build_covariate(name, spec, grid, cuts, path, job.threads, given), job.output.notes)
