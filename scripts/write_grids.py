from censusgrid.core.files import load, save
from censusgrid.correct.grids import write_verified
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    land, counts = land_of(job, job.wildcards.year), store_of(job, "counts")
    tags = {"method": job.wildcards.method, "year": job.wildcards.year, **job.params.tags}
    paths = dict(zip(land.grid.resolutions, job.output.grids, strict=True))
    totals = write_verified(land, load(job.input.census), counts, paths, tags, job.threads)
    save(totals, job.output.totals)


run(main, globals())
