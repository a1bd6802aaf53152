"""What the maps of a report share: cells large enough to be shown, one scale, and the zones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from censusgrid.census.pieces import Partition
from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Bools, Floats, Ints, ratio
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.io.contents import Contents
from censusgrid.io.geotiff import stored_blocks
from censusgrid.outputs.scales import ColourScale, density_scale
from censusgrid.validation.residuals import zone_ids

_READ_CELLS = 1024
OUTSIDE = -1
# At least 300 to the inch on a printed map.
_PIXELS = 1400
_MAX_CELLS = 1600


@dataclass(frozen=True)
class CensusYear:
    counts: YearCounts
    polygons: Polygons
    """The units' shapes, which years may share."""
    partition: Partition
    held_out: Floats | None
    """The published method's estimate per training zone; NaN for one that was never hidden."""


@dataclass(frozen=True)
class CellValues:
    frame: Frame
    values: Floats
    """NaN outside the study area."""


@dataclass(frozen=True)
class ZoneMap:
    names: list[str]
    count: Floats
    area: Floats
    labels: Ints
    """The zone under each pixel, or `OUTSIDE`."""

    @classmethod
    def of(cls, census: CensusYear, unit_labels: Ints) -> "ZoneMap":
        zones = census.counts.known_counts().training
        names = [zone_name(*each) for each in zone_ids(census.counts, zones)]
        area = zones.sums(census.partition.unit_area)
        return cls(names, zones.count, area, grouped(unit_labels, zones.of_unit))

    def densities(self) -> Floats:
        return ratio(self.count, self.area)


class MapData:
    def __init__(
        self,
        contents: Contents,
        grid: Grid,
        grids: Mapping[tuple[str, int], Sequence[str | Path]],
        censuses: Mapping[int, CensusYear],
    ) -> None:
        self.grid, self._contents, self._grids, self._censuses = grid, contents, grids, censuses
        self.size = size_within(grid, _MAX_CELLS)
        """Of the cells on a printed map."""
        cells = frame_of(grid, self.size)
        self.canvas = cells.refined(math.ceil(_PIXELS / max(cells.shape)))
        self.cells = lru_cache(2)(self._cells)
        self.areas = lru_cache(2)(self._areas)
        self.zones = lru_cache(2)(self._zones)
        self._units = cache(unit_labels)

    def units(self, year: int) -> Ints:
        """The finest unit under each pixel of the canvas."""
        return self._units(self._censuses[year].polygons, self.canvas)

    def densities(self, year: int, size: int) -> CellValues:
        """Of the published grid, per km² of each cell's part inside the study area."""
        counts = self.cells(self._contents.methods[0], year, size)
        return CellValues(counts.frame, ratio(counts.values, self.areas(year, size), np.nan))

    @cached_property
    def scale(self) -> ColourScale:
        last = self._contents.years[-1], self.size
        densities, areas = self.densities(*last).values, self.areas(*last)
        return density_scale(f"{self._contents.variable['unit']} per km²", densities, areas)

    @cached_property
    def ground_metres(self) -> float:
        """The length on the ground of a map metre at the centre."""
        frame = frame_of(self.grid, size_within(self.grid, 9))
        return 1000 * math.sqrt(cell_areas(frame)[frame.rows // 2, frame.columns // 2]) / frame.size

    def _cells(self, method: str, year: int, size: int) -> CellValues:
        grid, source = self.grid, self._source(size)
        path = self._grids[method, year][grid.resolutions.index(source)]
        return CellValues(frame_of(grid, size), block_sums(path, size // source)[0])

    def _areas(self, year: int, size: int) -> Floats:
        """Per cell, the km² on the ground that lie inside the study area."""
        grid, partition = self.grid, self._censuses[year].partition
        areas = np.zeros(frame_of(grid, size).shape, np.float32)
        for window in grid.windows:
            pieces = partition.pieces(window, self._source(size))
            x, y = pieces.centres()
            row, column = ((each // size).astype(int) for each in (grid.top - y, x - grid.left))
            np.add.at(areas.ravel(), row * areas.shape[1] + column, pieces.area.astype(np.float32))
        return areas

    def _source(self, size: int) -> int:
        """The coarsest of the study's resolutions whose cells add up to those of this size."""
        return next(each for each in self.grid.resolutions if size % each == 0)

    def _zones(self, year: int) -> ZoneMap:
        return ZoneMap.of(self._censuses[year], self.units(year))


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


def unit_labels(polygons: Polygons, frame: Frame) -> Ints:
    shapes = shapely.simplify(polygons.shapes, frame.size / 4, preserve_topology=False)
    # Units smaller than a pixel collapse, and a city of them would be a hole.
    shapes = np.where(shapely.is_empty(shapes), shapely.envelope(polygons.shapes), shapes)
    drawn = [pair for pair in zip(shapes, polygons.unit, strict=True) if not pair[0].is_empty]
    labels = np.full(frame.shape, OUTSIDE, np.int32)
    # The first pass closes the cracks that simplifying opens between neighbours.
    for touching in (True, False):
        rasterize(drawn, out=labels, transform=Affine(*frame.affine), all_touched=touching)
    return labels


def grouped(labels: Ints, group_of_label: Ints) -> Ints:
    return np.append(group_of_label, OUTSIDE).astype(np.int32)[labels]


def zone_name(level: str, member: str, remainder: bool) -> str:
    return "rest of " * int(remainder) + f"{level} {member}"


def borders(labels: Ints | Bools) -> Bools:
    """The pixels whose upper or left neighbour differs."""
    found = np.zeros(labels.shape, bool)
    found[1:] = labels[1:] != labels[:-1]
    found[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return found


def _summed(values: NDArray[Any], factor: int, dtype: type) -> NDArray[Any]:
    whole = np.pad(values, [(0, -side % factor) for side in values.shape])
    bands = whole.reshape(-1, factor, whole.shape[1]).sum(axis=1, dtype=dtype)
    return np.einsum("ijk->ij", bands.reshape(len(bands), -1, factor))
