"""The exact overlap of a raster's pixels with the cells of a frame, in any two projections.

GDAL's `sum` resampling does the same some thirty times slower, and one class at a time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
import pyproj
from rasterio import Affine
from rasterio.windows import Window, subdivide

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.compiling import compiled
from censusgrid.core.grid import Frame
from censusgrid.core.ground import transformer
from censusgrid.errors import InputError
from censusgrid.io.rasters import Scene

# Between corners projected this far apart, a straight line errs by less than a metre.
_KNOT_METRES = 4000
_PART_CELLS = 1024
_TORN_METRES = 5e6
_NEGLIGIBLE = 1e-10


class Lattice(NamedTuple):
    """The cells of any raster."""

    crs: str
    transform: Affine
    shape: tuple[int, int]

    @classmethod
    def of(cls, array: Any) -> "Lattice":
        """Of an `xarray.DataArray`. By its coordinates, as a slice keeps the old transform."""
        return cls(array.rio.crs.to_wkt(), array.rio.transform(recalc=True), array.rio.shape)


def moved_totals(values: Floats, source: Lattice, target: Lattice) -> Floats:
    """The counts of one raster's cells on another's. NaN where none of them has a value."""
    sums, covered = np.zeros((1, *target.shape)), np.zeros(target.shape)
    in_degrees = pyproj.CRS(target.crs).is_geographic
    for window in subdivide(Window(0, 0, *reversed(source.shape)), _PART_CELLS, _PART_CELLS):
        part = values[window.toslices()].astype(np.float64)
        if np.isnan(part).all():
            continue
        rows, columns = (np.arange(start, stop + 1.0) for start, stop in window.toranges())
        x, y = source.transform @ np.meshgrid(columns, rows)
        x, y = transformer(source.crs, target.crs).transform(x, y)
        if in_degrees:
            x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
        elif np.nanmax(np.abs(np.diff(x))) > _TORN_METRES:
            raise InputError("The grid crosses the edge of that map. Choose one centred on it.")
        for turn in (-360, 0, 360) if in_degrees else (0,):
            across, down = ~target.transform @ (x + turn, y)
            _scatter(part, np.zeros(part.shape, np.int32), across, down, True, sums, covered)
    return np.where(covered > 0, sums[0], np.nan)


def overlay(
    scene: Scene,
    frame: Frame,
    as_totals: bool = False,
    classes: int = 1,
    classify: Callable[[Floats], Ints] | None = None,
) -> tuple[Floats, Floats]:
    """Per class and cell, a sum over the pixels; and per cell, the share that has data.

    A pixel adds its value times its share of the cell or, `as_totals`, times the cell's share of
    the pixel. With `classify`, it adds its share of the cell to its class. Class -1 is none.
    """
    sums, covered = np.zeros((classes, *frame.shape)), np.zeros(frame.shape)
    for window, values in scene.chunks(frame):
        if as_totals and (lowest := np.fmin.reduce(values, axis=None)) < 0:
            raise InputError(
                f"{scene.bands[0][0]} holds the negative count {lowest:g}. "
                f"If that marks missing data, set `nodata: {lowest:g}`."
            )
        if classify is None:
            layer = np.zeros(values.shape, np.int32)
        else:
            layer, values = classify(values).astype(np.int32), values * 0 + 1
        x, y = _corners(scene, window, frame)
        _scatter(values.astype(np.float64), layer, x, y, as_totals, sums, covered)
    return sums, covered


def _corners(scene: Scene, window: Window, frame: Frame) -> tuple[Floats, Floats]:
    """Pixel corners in cells. Knots are fixed in the file, so all frames agree on them."""
    pixel = abs(scene.transform.determinant) ** 0.5 * (111_000 if scene.geographic else 1)
    step = int(np.clip(_KNOT_METRES / pixel, 1, 64))
    rows, columns = (np.arange(start, stop + 1) for start, stop in window.toranges())
    knot_rows, knot_columns = (
        np.arange(edges[0] // step, edges[-1] // step + 2) * float(step)
        for edges in (rows, columns)
    )
    x, y = scene.to_map(*np.meshgrid(knot_columns, knot_rows), frame.crs)
    down, across = (rows - knot_rows[0]) / step, (columns - knot_columns[0]) / step
    return (
        _bilinear((x - frame.left) / frame.size, down, across),
        _bilinear((frame.top - y) / frame.size, down, across),
    )


@compiled
def _bilinear(knots: Floats, down: Floats, across: Floats) -> Floats:
    result = np.empty((len(down), len(across)))
    for row in range(len(down)):
        upper = int(down[row])
        for column in range(len(across)):
            left = int(across[column])
            v, u = down[row] - upper, across[column] - left
            above = knots[upper, left] + u * (knots[upper, left + 1] - knots[upper, left])
            below = knots[upper + 1, left] + u * (
                knots[upper + 1, left + 1] - knots[upper + 1, left]
            )
            result[row, column] = above + v * (below - above)
    return result


@compiled
def _scatter(
    values: Floats,
    layer: Ints,
    x: Floats,
    y: Floats,
    as_totals: bool,
    sums: Floats,
    covered: Floats,
) -> None:
    height, width = covered.shape
    previous = np.zeros(width + 1)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            xs = x[i, j], x[i, j + 1], x[i + 1, j + 1], x[i + 1, j]
            ys = y[i, j], y[i, j + 1], y[i + 1, j + 1], y[i + 1, j]
            area = ((xs[2] - xs[0]) * (ys[3] - ys[1]) - (xs[3] - xs[1]) * (ys[2] - ys[0])) / 2
            west, east, north, south = min(xs), max(xs), min(ys), max(ys)
            outside = east <= 0 or west >= width or south <= 0 or north >= height
            if outside or np.isnan(values[i, j]) or not 0 < abs(area) < np.inf:
                continue
            amount = values[i, j] / abs(area) if as_totals else values[i, j]
            first_row, last_row = int(max(north, 0)), int(min(np.ceil(south), height))
            first_column, last_column = int(max(west, 0)), int(min(np.ceil(east), width))
            # The overlap with a cell is a double difference of the areas above and left of corners.
            for row in range(first_row, last_row + 1):
                strip = 0.0
                for column in range(first_column, last_column + 1):
                    if row <= north or column <= west:
                        corner = 0.0
                    elif row >= south and column >= east:
                        corner = abs(area)
                    else:
                        corner = abs(_area_before(xs, ys, column, row))
                    overlap = corner - previous[column] - strip
                    strip, previous[column] = corner - previous[column], corner
                    if row > first_row and column > first_column and overlap > _NEGLIGIBLE:
                        covered[row - 1, column - 1] += overlap
                        if layer[i, j] >= 0:
                            sums[layer[i, j], row - 1, column - 1] += amount * overlap


@numba.njit(inline="always", error_model="numpy")
def _area_before(xs: tuple[float, ...], ys: tuple[float, ...], right: int, bottom: int) -> float:
    """Signed area of the quadrilateral with x < right and y < bottom, by Green's theorem."""
    area = 0.0
    for corner in range(4):
        x0, y0 = xs[corner - 1] - right, ys[corner - 1] - bottom
        x1, y1 = xs[corner] - right, ys[corner] - bottom
        top0, top1 = min(y0, 0.0), min(y1, 0.0)
        if top0 == top1:
            continue
        slope = (x1 - x0) / (y1 - y0)
        a, b = x0 + slope * (top0 - y0), x0 + slope * (top1 - y0)
        low, high = min(a, b), max(a, b)
        if high <= 0:
            area += (top1 - top0) * (a + b) / 2
        elif low < 0:
            area += (top1 - top0) * low * low / (2 * (low - high))
    return area
