from pydantic import TypeAdapter

from censusgrid.assess.against_grid import score_on_grid
from censusgrid.assess.against_units import score_on_units
from censusgrid.config.assessment import Reference
from censusgrid.core.files import save
from censusgrid.workflow.job import Job, inputs_by, run
from censusgrid.workflow.loading import land_of


def main(job: Job) -> None:
    spec: Reference = TypeAdapter(Reference).validate_json(job.params.reference)
    name, year = job.wildcards.name, int(job.wildcards.year)
    land = land_of(job, year)
    grids = {
        method: dict(zip(land.grid.resolutions, files, strict=True))
        for method, files in inputs_by(job, "grids", job.params.methods).items()
    }
    if spec.kind == "grid":
        save(score_on_grid(name, spec, year, land, grids), job.output[0])
    else:
        save(score_on_units(name, spec, year, land.grid, grids), job.output[0])


run(main, globals())
