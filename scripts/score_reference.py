from pydantic import TypeAdapter

from censusgrid.assess.against_reference import score_on_reference
from censusgrid.config.assessment import Reference
from censusgrid.core.files import save
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import grids_of, land_of


def main(job: Job) -> None:
    spec: Reference = TypeAdapter(Reference).validate_json(job.params.reference)
    name, year = job.wildcards.name, int(job.wildcards.year)
    land = land_of(job, year)
    save(score_on_reference(name, spec, year, land, grids_of(job, land.grid)), job.output[0])


run(main, globals())
