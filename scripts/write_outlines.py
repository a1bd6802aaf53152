from functools import cache

from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.publish.outline import dissolved, write_outline
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    crs = Grid.load(job.input.grid).crs
    outline_of = cache(lambda polygons: dissolved(load(polygons).shapes))
    for polygons, path in zip(job.input.polygons, job.output, strict=True):
        write_outline(outline_of(polygons), crs, path)


run(main, globals())
