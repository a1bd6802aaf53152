from censusgrid.core.files import load
from censusgrid.core.store import open_store, write_store
from censusgrid.fit.running import predict
from censusgrid.fit.weights import trend_sums
from censusgrid.workflow.evidence import evidence_of
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import windows_of


def main(job: Job) -> None:
    year, resolution = int(job.wildcards.year), int(job.wildcards.resolution)
    model, evidence = load(job.input.models)[year], evidence_of(job, year)
    windows = windows_of(job, evidence.land.grid)
    trend = predict(job.wildcards.method, model, evidence, resolution, windows)
    write_store(trend, job.output.trend, job.threads)
    write_store(trend_sums(open_store([job.output.trend])), job.output.sums)


run(main, globals())
