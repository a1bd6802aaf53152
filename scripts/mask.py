from censusgrid.census.cutting import nest
from censusgrid.census.mask import open_mask
from censusgrid.config.sources import Mask
from censusgrid.core.files import load, save
from censusgrid.core.grid import Grid
from censusgrid.core.store import open_store, write_store
from censusgrid.core.threads import Lazy
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import windows_of


def main(job: Job) -> None:
    grid, cut = Grid.load(job.input.grid), open_store([job.input.cut])
    windows, habitable = windows_of(job, grid), None
    notes: list[str] = []
    if job.params.mask:
        spec = Mask.model_validate_json(job.params.mask)
        habitable, notes = open_mask(spec, grid, load(job.input.polygons), windows)
    pieces = Lazy(lambda window: nest(grid, window, dict(cut[window]), habitable), windows)
    write_store(pieces, job.output.pieces, job.threads)
    save(notes, job.output.notes)


run(main, globals())
