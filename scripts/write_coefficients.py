from censusgrid.core.files import load
from censusgrid.publish.model_rasters import write_coefficients
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import land_of


def main(job: Job) -> None:
    year = int(job.wildcards.year)
    tags = {"method": job.wildcards.method, "year": year, **job.params.tags}
    model = load(job.input.models)[year]
    write_coefficients(land_of(job, year), model, job.output[0], tags, job.threads)


run(main, globals())
