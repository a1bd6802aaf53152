"""Score grids on a reference grid of true counts."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from censusgrid.assess.score import Score
from censusgrid.census.pieces import Land, Pieces
from censusgrid.config.assessment import GridReference
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Bools, block_sum
from censusgrid.core.geotiff import read_frame
from censusgrid.core.ground import cell_areas
from censusgrid.core.scores import Errors
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.rasters import open_scenes
from censusgrid.retrieve.regrid import totals

# A reference cell that reaches further out of the study area counts people who are not in it.
_WHOLE = 0.98


def score_on_grid(
    name: str,
    spec: GridReference,
    year: int,
    land: Land,
    grids: Mapping[str, Mapping[int, str | Path]],
) -> list[Score]:
    """`grids` holds each method's files by size. Those finer than the reference get no score.

    A cell that one of the grids lacks is left out for all.
    """
    grid, source = land.grid, listing(undated(spec.path))
    scenes = open_scenes(spec, grid.extent())
    pixel = scenes[0].pixel_metres(grid.extent())
    sizes = [size for size in grid.resolutions if size > 0.9 * pixel]
    if not sizes:
        raise InputError(
            f"{source} has cells of {pixel:,.0f} m, coarser than any grid. "
            "Add that size to `grid.resolutions`."
        )
    errors: dict[tuple[str, int], Errors] = defaultdict(Errors)
    has_data = False
    for window in grid.windows:
        pieces = land.pieces(window, sizes[-1])
        frame = pieces.frame
        truth, covered = totals(scenes, frame)
        known = (covered > _WHOLE) & whole_cells(pieces)
        has_data |= bool(known.any())
        estimates = [read_frame(paths[sizes[-1]], frame, [1])[0] for paths in grids.values()]
        known &= np.isfinite(estimates).all(axis=0)
        for method, estimate in zip(grids, estimates, strict=True):
            pair = np.where(known, [estimate, truth], 0)
            for size in sizes:
                factor = size // sizes[-1]
                errors[method, size].add(*block_sum(pair, factor)[:, block_sum(known, factor) > 0])
    if not has_data:
        raise InputError(f"{source} has no data in any cell that lies inside the study area.")
    return [
        Score(method, year, size, "reference", name, (size / 1000) ** 2, each.measures())
        for (method, size), each in errors.items()
    ]


def whole_cells(pieces: Pieces) -> Bools:
    """The cells of the frame that lie inside the study area."""
    frame = pieces.frame
    return pieces.per_cell(pieces.area).reshape(frame.shape) / cell_areas(frame) > _WHOLE
