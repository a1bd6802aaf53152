"""Sum a grid over polygons. A cell's count lies evenly on its part inside the study area."""

import numpy as np
import shapely

from censusgrid.census.polygons import Polygons, split
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import Shapes, coverage
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError
from censusgrid.zonal.grid_files import Counts

_WINDOW_CELLS = 512
_BATCH_CELLS = 2**20
# Rounding leaves shares of a cell, and of a count, that are smaller than this.
_NOISE = 1e-6
_NEGLIGIBLE_COUNT = 1e-3


def zonal_sums(counts: Counts, outline: Shapes | None, shapes: Shapes) -> tuple[Floats, Floats]:
    """Per shape: the sum of each band, and the square metres inside the study area.

    Without an `outline`, the study area is the cells that hold a value.
    """
    sums, covered = np.zeros((len(shapes), len(counts.bands))), np.zeros(len(shapes))
    areas = Polygons(shapes, np.arange(len(shapes)))
    study = None if outline is None else Polygons(outline, np.arange(len(outline)))
    windows = split(counts.extent, _WINDOW_CELLS)
    boxes = shapely.box(*np.transpose([window.bounds for window in windows]))
    for index in np.unique(shapely.STRtree(boxes).query(shapes)[1]):
        window = windows[index]
        cells = counts.read(*counts.extent.overlap(window)).reshape(len(counts.bands), -1).T
        near = areas.within(window)
        if study is None:
            full, sets = np.nan_to_num(cells), iter([near])
        else:
            inside = study.within(window)
            full, sets = _per_whole_cell(counts, cells, window, inside), near.inside(inside, window)
        for parts in sets:
            for batch in _batches(parts.shapes, window):
                part, cell, share = coverage(parts.shapes[batch], window)
                rows = parts.unit[batch]
                sums[rows] += sum_by(part, full[cell] * share[:, None].astype(float), len(rows))
                if study is None:
                    valued = share * ~np.isnan(cells[cell, 0])
                    covered[rows] += sum_by(part, valued, len(rows)) * window.size**2
                else:
                    covered[rows] += shapely.area(parts.shapes[batch])
    return sums, covered


def _per_whole_cell(counts: Counts, cells: Floats, frame: Frame, study: Polygons) -> Floats:
    """By cell and band: what the cell would hold if all of it were inside the study area."""
    _, cell, share = coverage(study.shapes, frame)
    inside, sizes = sum_by(cell, share, frame.cells), np.abs(np.nan_to_num(cells[:, 0]))
    unplaced = sizes[inside == 0] > max(_NOISE * sizes.max(), _NEGLIGIBLE_COUNT)
    if unplaced.any() or (counts.is_as_written and (inside[np.isnan(cells[:, 0])] > _NOISE).any()):
        raise InputError(
            f"{counts.source} does not cover the same area as its outline, so they are not from "
            "one run. Run the study again, or set `outline` to the one that came with the grid."
        )
    return ratio(np.nan_to_num(cells), inside[:, None])


def _batches(shapes: Shapes, frame: Frame) -> list[Ints]:
    """Overlapping polygons may each cover the whole frame, so only some are held at a time."""
    left, bottom, right, top = np.nan_to_num(shapely.bounds(shapes)).T / frame.size
    batch = np.cumsum((right - left + 2) * (top - bottom + 2)) // _BATCH_CELLS
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(batch)) + 1)
