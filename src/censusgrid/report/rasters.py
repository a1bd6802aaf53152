"""Rasters of any size, summed into cells large enough to be shown."""

import math
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.windows import Window

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.core.whole_tiff import stored_blocks

_READ_CELLS = 1024


@dataclass(frozen=True)
class CellValues:
    frame: Frame
    values: Floats
    """NaN outside the study area."""

    def densities(self) -> Floats:
        return self.values / cell_areas(self.frame)


def sizes_of(grid: Grid) -> list[int]:
    """The cell sizes on offer, from fine to coarse: the study's own, and sums of their cells."""
    steps = [step * 10**power for power in range(7) for step in (1, 2, 3, 4, 5)]
    between = {
        size * step
        for size, coarser in zip(grid.resolutions, [math.inf, *grid.resolutions], strict=False)
        for step in steps
        if size * step < coarser
    }
    return sorted(between)


def size_within(grid: Grid, cells: int) -> int:
    """The finest on offer at which no side of the study is longer than `cells`."""
    return next(size for size in sizes_of(grid) if max(frame_of(grid, size).shape) <= cells)


def frame_of(grid: Grid, size: float) -> Frame:
    rows, columns = (math.ceil(round(side / size, 6)) for side in (grid.height, grid.width))
    return replace(grid.extent(), size=size, rows=rows, columns=columns)


def block_sums(path: str | Path, factor: int, band: int = 1) -> tuple[Floats, Ints]:
    """Per square of `factor` cells: their sum, NaN if none has a value, and how many have one."""
    edge = factor * math.ceil(_READ_CELLS / factor)
    with rasterio.open(path) as raster:
        shape = [math.ceil(side / factor) for side in raster.shape]
        sums, counts = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
        corners: set[tuple[int, ...]] = set()
        for block in stored_blocks(raster, band):
            spans = (range(start - start % edge, stop, edge) for start, stop in block.toranges())
            corners.update(product(*spans))
        for top, left in sorted(corners):
            values = raster.read(band, window=Window(left, top, edge, edge))
            if (known := np.isfinite(values)).any():
                place = tuple(slice(at // factor, (at + edge) // factor) for at in (top, left))
                sums[place] = _summed(np.where(known, values, 0), factor, np.float64)
                counts[place] = _summed(known, factor, np.int32)
    sums[counts == 0] = np.nan
    return sums, counts


def resampled(values: NDArray[Any], source: Frame, target: Frame) -> NDArray[Any]:
    """The value under the centre of each cell of a frame with the same corner."""
    rows, columns = (
        ((np.arange(cells) + 0.5) * target.size / source.size).astype(int).clip(max=limit - 1)
        for cells, limit in zip(target.shape, source.shape, strict=True)
    )
    return values.take(rows, axis=0).take(columns, axis=1)


def _summed(values: NDArray[Any], factor: int, dtype: type) -> NDArray[Any]:
    whole = np.pad(values, [(0, -side % factor) for side in values.shape])
    bands = whole.reshape(-1, factor, whole.shape[1]).sum(axis=1, dtype=dtype)
    return np.einsum("ijk->ij", bands.reshape(len(bands), -1, factor))
