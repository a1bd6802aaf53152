from censusgrid.covariates.stack import Stack
from censusgrid.workflow.covariates import write_covariate
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    write_covariate(job, [Stack(job.input.covariates)] if job.input.covariates else [])


run(main, globals())
