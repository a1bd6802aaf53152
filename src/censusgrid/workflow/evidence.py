"""The inputs of the jobs that learn or predict."""

from censusgrid.covariates.stack import Stack
from censusgrid.fit.task import Evidence
from censusgrid.workflow.job import Job, keyed
from censusgrid.workflow.loading import knowledge_of, land_of, store_of


def covariates_of(job: Job, year: int | str) -> Stack:
    return Stack(job.input.get(keyed("covariates", year)) or [])


def evidence_of(job: Job, year: int | str) -> Evidence:
    return Evidence(
        land_of(job, year),
        covariates_of(job, year),
        knowledge_of(job, year),
        store_of(job, keyed("summaries", year)),
        store_of(job, keyed("coarser", year)),
    )
