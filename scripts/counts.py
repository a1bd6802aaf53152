from censusgrid.census.counts import read_year
from censusgrid.config.census import Census
from censusgrid.core.files import load, save
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    census = read_year(
        Census.model_validate_json(job.params.census),
        int(job.wildcards.year),
        load(job.input.hierarchy),
        load(job.input.attributes),
        job.params.control,
    )
    save(census, job.output.census)
    save(census.knowledge(), job.output.knowledge)


run(main, globals())
