from censusgrid.census.cutting import cut
from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.core.store import write_store
from censusgrid.core.threads import Lazy
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import windows_of


def main(job: Job) -> None:
    grid, polygons = Grid.load(job.input.grid), load(job.input.polygons)
    pieces = Lazy(lambda window: cut(polygons, grid.frame(window)), windows_of(job, grid))
    write_store(pieces, job.output[0], job.threads)


run(main, globals())
