"""Sum a grid over polygons. A cell's count lies evenly on its part inside the study area."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from rasterio.io import DatasetReader
from rasterio.windows import Window

from censusgrid.census.polygons import Polygons
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import Shapes, coverage, polygonal
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError

_WINDOW_CELLS = 512
_SMALLEST_FRAME_CELLS = 16
_FEW_AREAS = 16
_OVERLAY_VERTICES = 50_000
_BATCH_CELLS = 2**20
# Rounding leaves shares of a cell, and of a count, that are smaller than this.
_NOISE = 1e-6
_NEGLIGIBLE_COUNT = 1e-3


def zonal_sums(
    raster: DatasetReader, extent: Frame, outline: Shapes, shapes: Shapes
) -> tuple[Floats, Floats]:
    """Per shape: the sum of each band, and the square metres inside the study area."""
    sums, covered = np.zeros((len(shapes), raster.count)), np.zeros(len(shapes))
    study, areas = (Polygons(each, np.arange(len(each))) for each in (outline, shapes))
    windows = _split(extent, _WINDOW_CELLS)
    boxes = shapely.box(*np.transpose([window.bounds for window in windows]))
    for index in np.unique(shapely.STRtree(boxes).query(shapes)[1]):
        window = windows[index]
        inside = study.within(window)
        full = _per_whole_cell(raster, extent, window, inside)
        if not len(inside.shapes):
            continue
        for parts in _inside(areas.within(window), inside, window):
            for batch in _batches(parts.shapes, window):
                part, cell, share = coverage(parts.shapes[batch], window)
                rows = parts.unit[batch]
                sums[rows] += sum_by(part, full[cell] * share[:, None], len(rows))
                covered[rows] += shapely.area(parts.shapes[batch])
    return sums, covered


def _per_whole_cell(raster: DatasetReader, extent: Frame, frame: Frame, study: Polygons) -> Floats:
    """By cell and band: what the cell would hold if all of it were inside the study area."""
    read = raster.read(window=Window.from_slices(*extent.overlap(frame)), masked=True)
    counts = read.filled(0).reshape(raster.count, -1).T
    _, cell, share = coverage(study.shapes, frame)
    inside = sum_by(cell, share, frame.cells)
    unplaced = counts[inside == 0, 0] > max(_NOISE * counts[:, 0].max(), _NEGLIGIBLE_COUNT)
    if unplaced.any() or (inside[np.ma.getmaskarray(read)[0].ravel()] > _NOISE).any():
        raise InputError(
            f"{raster.name} does not cover the same area as its outline, so they are not from "
            "one run. Run the study again, or give `--outline` the one that came with the grid."
        )
    return ratio(counts, inside[:, None])


def _inside(areas: Polygons, study: Polygons, frame: Frame) -> Iterator[Polygons]:
    """The areas' parts within the study. No area comes twice in one set."""
    region = shapely.multipolygons(shapely.get_parts(study.shapes))
    shapely.prepare(region)
    whole = shapely.contains_properly(region, areas.shapes)
    yield Polygons(areas.shapes[whole], areas.unit[whole])
    crossing = ~whole
    crossing[crossing] = shapely.intersects(region, areas.shapes[crossing])
    areas = Polygons(areas.shapes[crossing], areas.unit[crossing])
    # Each overlay walks the whole region, so many on a long border are done in smaller frames.
    repeated = (len(areas.shapes) - _FEW_AREAS) * shapely.get_num_coordinates(region)
    if repeated > _OVERLAY_VERTICES and frame.cells > _SMALLEST_FRAME_CELLS:
        for quarter in _split(frame, math.ceil(max(frame.shape) / 2)):
            yield from _inside(areas.within(quarter), study.within(quarter), quarter)
    else:
        yield Polygons(polygonal(shapely.intersection(areas.shapes, region)), areas.unit)


def _batches(shapes: Shapes, frame: Frame) -> list[Ints]:
    """Overlapping polygons may each cover the whole frame, so only some are held at a time."""
    left, bottom, right, top = np.nan_to_num(shapely.bounds(shapes)).T / frame.size
    batch = np.cumsum((right - left + 2) * (top - bottom + 2)) // _BATCH_CELLS
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(batch)) + 1)


def _split(frame: Frame, edge: int) -> list[Frame]:
    return [
        replace(
            frame,
            left=frame.left + column * frame.size,
            top=frame.top - row * frame.size,
            rows=min(edge, frame.rows - row),
            columns=min(edge, frame.columns - column),
        )
        for row in range(0, frame.rows, edge)
        for column in range(0, frame.columns, edge)
    ]
