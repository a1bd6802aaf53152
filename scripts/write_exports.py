from censusgrid.core.files import load
from censusgrid.publish.exports.cells import write_cells
from censusgrid.publish.exports.grids import remove_earlier, write_whole
from censusgrid.publish.exports.rounding import whole_counts
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    land, counts = land_of(job, job.wildcards.year), store_of(job, "counts")
    census, tags = load(job.input.census), {"year": job.wildcards.year, **job.params.tags}
    paths = dict(zip(land.grid.resolutions, job.output.grids, strict=True))
    remove_earlier(job.output.grids[0])
    whole = whole_counts(land, census, counts, job.params.seed, job.threads)
    write_whole(land, census, counts, whole, paths, tags, job.threads)
    for size, table in zip(paths, job.output.tables, strict=False):
        write_cells(paths[size], land.grid, size, table, job.threads)


run(main, globals())
