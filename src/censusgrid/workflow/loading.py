"""A job's named inputs as the library's objects."""

from censusgrid.census.pieces import Land
from censusgrid.census.zones import Knowledge
from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.core.store import Windowed, open_store
from censusgrid.workflow.job import Job, inputs_by, keyed


def store_of(job: Job, name: str) -> Windowed:
    """Empty if the rule has no such input."""
    return open_store(job.input.get(name) or [])


def land_of(job: Job, year: int | str) -> Land:
    return Land(Grid.load(job.input.grid), store_of(job, keyed("pieces", year)))


def grids_of(job: Job, grid: Grid) -> dict[str, dict[int, str]]:
    """The files of each of `params.methods`, by resolution."""
    return {
        method: dict(zip(grid.resolutions, files, strict=True))
        for method, files in inputs_by(job, "grids", job.params.methods).items()
    }


def knowledge_of(job: Job, year: int | str) -> Knowledge:
    return load(job.input[keyed("knowledge", year)])


def windows_of(job: Job, grid: Grid) -> list[int]:
    return grid.tiles[int(job.wildcards.tile)]
