"""Rasters that show a model rather than counts: its coefficients, and its uncorrected density."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from censusgrid.allocate import own_density
from censusgrid.census.pieces import Partition, Pieces
from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.files import replacing
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.io.cog import writing_cog
from censusgrid.io.geotiff import write_frame
from censusgrid.methods.regressions.fitting import RegressionModel

# Coefficients are smooth, and dozens of bands of a country's finest cells would fill gigabytes.
_MAX_COEFFICIENT_CELLS = 1_000_000


def write_coefficients(
    partition: Partition,
    model: RegressionModel,
    path: str | Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    grid = partition.grid
    small = [size for size in grid.resolutions if grid.extent(size).cells <= _MAX_COEFFICIENT_CELLS]
    bands = ["intercept", *(column.layer for column in model.columns)]

    def values(_: int, pieces: Pieces) -> tuple[Ints, Floats]:
        return pieces.cell, model.coefficients(np.column_stack(pieces.centres())).T

    size = min(small, default=grid.resolutions[0])
    write_cell_values(partition, size, values, bands, path, _per_km2(tags), threads)


def write_uncorrected(
    partition: Partition,
    trend: Windowed,
    scale: float,
    path: str | Path,
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    """Per km² of a cell's land in the study area, on whose masked part nobody lives."""

    def values(window: int, pieces: Pieces) -> tuple[Ints, Floats]:
        counts = pieces.per_cell(scale * own_density(trend[window]) * pieces.habitable)
        return pieces.cell, ratio(counts, pieces.per_cell(pieces.area))[None, pieces.cell]

    bands = [f"{tags['variable']} per km², uncorrected"]
    write_cell_values(
        partition, partition.grid.finest, values, bands, path, _per_km2(tags), threads
    )


def write_cell_values(
    partition: Partition,
    resolution: int,
    values: Callable[[int, Pieces], tuple[Ints, Floats]],
    bands: Sequence[str],
    path: str | Path,
    tags: Mapping[str, object],
    threads: int,
    overviews: str = "average",
) -> None:
    """`values` gives cells of a window, and their values per band. The others are nodata."""

    def of_window(window: int) -> Floats:
        pieces = partition.pieces(window, resolution)
        cells = np.full((len(bands), pieces.frame.cells), np.nan, np.float32)
        cell, of_cells = values(window, pieces)
        cells[:, cell] = of_cells
        return cells.reshape(len(bands), *pieces.frame.shape)

    grid = partition.grid
    with (
        replacing(path) as draft,
        writing_cog(draft, grid, resolution, bands, tags, threads, overviews=overviews) as raster,
    ):
        for window, cells in Lazy(of_window, grid.windows).stream(threads):
            write_frame(raster, grid.frame(window, resolution), cells)


def _per_km2(tags: Mapping[str, object]) -> dict[str, object]:
    return {**tags, "unit": f"{tags['unit']} per km²"}
