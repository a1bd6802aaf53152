"""Pass a grid through another product's pixels, so that it loses what the product lost.

A product that lies off the study's lattice is blurred when it is moved onto it. On cells of about
its own size, that can outweigh every real difference between the two.
"""

import math
from pathlib import Path

import numpy as np

from censusgrid.core.arrays import Floats, block_sum, interpolation_matrix, ratio, sum_by
from censusgrid.core.geotiff import read_frame
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import transformer
from censusgrid.retrieve.rasters import Scene

_KNOTS = 33
_POINTS_PER_PIXEL = 4


def pixel_knots(scene: Scene, frame: Frame, pixel_metres: float) -> Floats:
    """The scene's column and row, on a coarse mesh over the frame and its halo."""
    left, bottom, right, top = frame.padded(_halo(frame, pixel_metres)).bounds
    mesh = np.meshgrid(np.linspace(left, right, _KNOTS), np.linspace(top, bottom, _KNOTS))
    x, y = np.nan_to_num(transformer(frame.crs, scene.crs).transform(*mesh), posinf=0, neginf=0)
    if scene.geographic:
        x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
    return np.stack(~scene.transform @ (x, y))


def blurred_cells(
    finest: str | Path, grid: Grid, window: int, knots: Floats, pixel_metres: float
) -> dict[int, Floats]:
    """Per resolution: the grid summed into the pixels, and spread evenly within each."""
    frame = grid.frame(window)
    halo = _halo(frame, pixel_metres)
    cells = read_frame(finest, frame.padded(halo), [1])[0]
    factor = min(math.ceil(_POINTS_PER_PIXEL * grid.finest / pixel_metres), _POINTS_PER_PIXEL)
    points = cells.repeat(factor, axis=0).repeat(factor, axis=1)
    down, across = (
        interpolation_matrix(np.linspace(0, length, _KNOTS), np.arange(length) + 0.5)
        for length in points.shape
    )
    inside = np.isfinite(points)
    column, row = (np.floor(down @ each @ across.T)[inside].astype(np.int64) for each in knots)
    # The points come in sorted runs, which a stable sort merges quickly.
    *_, pixel = np.unique(row * 2**32 + column, return_index=True, return_inverse=True)
    points[inside] = ratio(sum_by(pixel, points[inside]), np.bincount(pixel))[pixel]
    cells = block_sum(points, factor)[halo:-halo, halo:-halo] / factor**2
    sums = np.stack([np.nan_to_num(cells), np.isfinite(cells)])
    by_size = {size: block_sum(sums, size // grid.finest) for size in grid.resolutions}
    return {size: np.where(known > 0, count, np.nan) for size, (count, known) in by_size.items()}


def _halo(frame: Frame, pixel_metres: float) -> int:
    """Enough cells to hold a sheared pixel whole."""
    return math.ceil(2 * pixel_metres / frame.size)
