"""Score grids on a reference of either kind, but not where a method learned the true counts."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from censusgrid.assess.against_grid import score_on_grid
from censusgrid.assess.against_units import score_on_units
from censusgrid.assess.score import Score
from censusgrid.census.pieces import Land
from censusgrid.config.assessment import Reference
from censusgrid.config.training_grid import TrainingGrid
from censusgrid.core import geotiff
from censusgrid.core.arrays import Floats, block_sum
from censusgrid.core.grid import Grid
from censusgrid.core.threads import Lazy
from censusgrid.errors import InputError
from censusgrid.fit.neural.training_grid import open_training_grid
from censusgrid.retrieve.regrid import totals

GridFiles = Mapping[str, Mapping[int, str | Path]]
"""Per method and resolution."""

UNTAUGHT = "(untaught)"
# A sliver of a cell is an error of reprojection, and tells nothing of its count.
_SLIVER = 0.02


def score_on_reference(
    name: str,
    spec: Reference,
    year: int,
    land: Land,
    grids: GridFiles,
    training_grid: TrainingGrid | None = None,
) -> list[Score]:
    """`training_grid` is the year's, if any of the methods learned from one.

    It may have been made from the reference, so its cells are left out for all methods.
    """
    if training_grid:
        with tempfile.TemporaryDirectory() as folder:
            # What one grid lacks is scored in none.
            files = write_scratch(untaught(training_grid, land), land.grid, Path(folder, UNTAUGHT))
            scores = score_on_reference(name, spec, year, land, {**grids, UNTAUGHT: files})
        if not any(each.measures["n"] for each in scores):
            raise InputError(
                f"reference.{name}: `training_grid` covers all of it in {year}. A method cannot "
                "be scored on what it learned from: give each its own area."
            )
        return [each for each in scores if each.method != UNTAUGHT]
    if spec.kind == "grid":
        return score_on_grid(name, spec, year, land, grids)
    return score_on_units(name, spec, year, land.grid, grids)


def untaught(spec: TrainingGrid, land: Land) -> Callable[[int], dict[int, Floats]]:
    """Per window and resolution: 0 in the study's cells of which it says nothing, else NaN."""
    grid = land.grid
    scenes = open_training_grid(spec, grid.extent())

    def of_window(window: int) -> dict[int, Floats]:
        pieces = land.pieces(window)
        taught = totals(scenes, pieces.frame)[1] > _SLIVER
        inside = pieces.per_cell(pieces.area).reshape(taught.shape) > 0
        sums = {
            size: block_sum(np.stack([inside, taught]), size // grid.finest)
            for size in grid.resolutions
        }
        return {
            size: np.where((own > 0) & (seen == 0), 0, np.nan) for size, (own, seen) in sums.items()
        }

    return of_window


def write_scratch(
    of_window: Callable[[int], dict[int, Floats]], grid: Grid, folder: Path, threads: int = 1
) -> dict[int, Path]:
    folder.mkdir()
    paths = {size: folder / f"{size}m.tif" for size in grid.resolutions}
    with geotiff.bounded_cache(), ExitStack() as stack:
        rasters = {
            size: stack.enter_context(geotiff.create(path, grid.extent(size), 1, grid.window_cells))
            for size, path in paths.items()
        }
        for window, cells in Lazy(of_window, grid.windows).stream(threads):
            for size, raster in rasters.items():
                geotiff.write_frame(raster, grid.frame(window, size), cells[size][None])
    return paths
