from censusgrid.core.files import load
from censusgrid.core.store import write_store
from censusgrid.fit.running import predict
from censusgrid.workflow.evidence import evidence_of
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import windows_of


def main(job: Job) -> None:
    year, resolution = int(job.wildcards.year), int(job.wildcards.resolution)
    model, evidence = load(job.input.models)[year], evidence_of(job, year)
    windows = windows_of(job, evidence.land.grid)
    trend = predict(job.wildcards.method, model, evidence, resolution, windows)
    write_store(trend, job.output[0], job.threads)


run(main, globals())
