from censusgrid.core.store import write_store
from censusgrid.correct.rescale import correct
from censusgrid.workflow.job import Job, keyed, run
from censusgrid.workflow.loading import knowledge_of, land_of, store_of, windows_of


def main(job: Job) -> None:
    year, resolution = job.wildcards.year, int(job.wildcards.resolution)
    land, zones = land_of(job, year), knowledge_of(job, year).control
    densities, windows = store_of(job, "densities"), windows_of(job, land.grid)
    coarser = store_of(job, keyed("coarser", year))
    counts = correct(land, zones, densities, coarser, resolution, windows)
    write_store(counts, job.output[0], job.threads)


run(main, globals())
