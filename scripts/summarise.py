from censusgrid.core.store import write_store
from censusgrid.fit.stepwise.summaries import summarise
from censusgrid.workflow.evidence import covariates_of
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import land_of, windows_of


def main(job: Job) -> None:
    land, covariates = land_of(job, job.wildcards.year), covariates_of(job, job.wildcards.year)
    summaries = summarise(land, covariates, job.params.bandwidths, windows_of(job, land.grid))
    write_store(summaries, job.output[0], job.threads)


run(main, globals())
