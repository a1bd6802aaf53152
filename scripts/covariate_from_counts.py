from censusgrid.workflow.covariates import write_covariate
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import knowledge_of, land_of


def main(job: Job) -> None:
    write_covariate(job, [land_of(job, job.wildcards.year), knowledge_of(job, job.wildcards.year)])


run(main, globals())
