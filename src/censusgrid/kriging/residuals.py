"""Krige what a fit has left: as differences that join its density, or as a smooth factor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from censusgrid.allocate import weight_sample, with_unit_weights
from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import KnownCounts, Zones
from censusgrid.core.arrays import Arrays, Floats, interpolation_matrix, ratio, sum_by
from censusgrid.core.grid import Grid
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.kriging.solvers import REACH, ScatteredKriging, krige_nested
from censusgrid.kriging.variogram import DEFAULT_MODEL, Variogram, variogram_of_rasters

_VARIOGRAM_WINDOWS = 16
Surface = Callable[[int, Pieces], Floats]
_MIN_ZONES = 3
# One odd zone, such as a prison or a port, should not sway its neighbours without limit.
_MAX_LOG_RATIO = 2
_REFINEMENTS = 1
_KNOTS_PER_ZONE = 5
_MAX_KNOT_CELLS = 32


@dataclass(frozen=True)
class Kriged(Lazy[int, Arrays]):
    """Densities per window."""

    variogram: Variogram | None
    """Of the residuals. Ratios have a fixed one, which says nothing about the study."""


def add_residuals(
    partition: Partition,
    known_counts: KnownCounts,
    trend: Windowed,
    zone_residuals: Floats | None,
    resolution: int,
    windows: Sequence[int],
    model: str = DEFAULT_MODEL,
) -> Kriged:
    """Kriges what the fit left: residuals of zones or of coarser cells, or else ratios.

    `model` names the variogram that is fitted to residuals.
    """
    join: np.ufunc = np.add
    if zone_residuals is not None:
        surface, variogram = _from_zones(partition, known_counts, zone_residuals, model)
    elif "residual" in next(iter(trend.values())):
        surface, variogram = _from_cells(partition.grid, trend, resolution, model)
    else:
        field = RatioField(partition, known_counts.training, trend)
        surface, variogram, join = lambda _, pieces: field.factor(pieces), None, np.multiply

    def of_window(window: int) -> Arrays:
        pieces = partition.pieces(window, resolution)
        density = join(trend[window]["density"], surface(window, pieces))
        return with_unit_weights({"density": density.astype(np.float32)}, pieces)

    return Kriged(of_window, windows, variogram)


def _from_zones(
    partition: Partition, known_counts: KnownCounts, residuals: Floats, model: str
) -> tuple[Surface, Variogram | None]:
    known = np.isfinite(residuals)
    if not known.any():
        return lambda _, pieces: np.zeros(len(pieces.cell)), None
    centres = known_counts.zone_centres(partition.unit_area)
    kriging = ScatteredKriging(centres[known], residuals[known], model)

    def surface(_: int, pieces: Pieces) -> Floats:
        return kriging.predict(known_counts.centres, pieces.unit, *pieces.centres())

    return surface, kriging.variogram


def _from_cells(
    grid: Grid, trend: Windowed, resolution: int, model: str
) -> tuple[Surface, Variogram]:
    coarser = grid.coarser(resolution)
    sample = grid.windows[:: -(-len(grid.windows) // _VARIOGRAM_WINDOWS)]
    rasters = (trend[window]["residual"] for window in sample)
    variogram = variogram_of_rasters(rasters, coarser, model)

    def surface(window: int, pieces: Pieces) -> Floats:
        frame = grid.frame(window, coarser).padded(REACH)
        residuals = np.full(frame.shape, np.nan)
        for near in grid.windows_around(window, REACH * coarser):
            if near in trend:
                other = grid.frame(near, coarser)
                residuals[frame.overlap(other)] = trend[near]["residual"][other.overlap(frame)]
        return krige_nested(residuals, coarser // resolution, coarser, variogram).take(pieces.cell)

    return surface, variogram


class RatioField:
    def __init__(self, partition: Partition, zones: Zones, trend: Windowed) -> None:
        self._zones, self._zone_area = zones, zones.sums(partition.unit_area)
        unit, points, weight = weight_sample(trend)
        zone = zones.of_unit[unit]
        predicted = sum_by(zone, weight, len(zones))
        lived = (zones.count > 0) & (predicted > 0)
        self._kriging = None
        if lived.sum() < _MIN_ZONES:
            return

        kept = lived[zone]
        zone, points = (np.cumsum(lived) - 1)[zone[kept]], points[kept]
        share = ratio(weight, predicted[zones.of_unit[unit]])[kept]
        centres = sum_by(zone, points * share[:, None])
        wanted = np.log(zones.count[lived] / predicted[lived])
        wanted = (wanted - np.median(wanted)).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        # Over distances well within its range a variogram is linear, and so suits any zone size.
        variogram = Variogram(1, 3 * math.sqrt(self._zone_area.sum()) * 1000, 1e-3)
        values = wanted
        for _ in range(_REFINEMENTS):
            # A zone is no point: raise its centre's value by what its mean still lacks.
            field = ScatteredKriging(centres, values, variogram).predict(centres, zone, *points.T)
            values = values + wanted - np.log(sum_by(zone, share * np.exp(field)))
        self._kriging = ScatteredKriging(centres, values, variogram)

    def factor(self, pieces: Pieces) -> Floats:
        """Kriged on a lattice a few times finer than the window's small zones, and interpolated."""
        if self._kriging is None or not len(pieces.cell):
            return np.ones(len(pieces.cell))
        frame = pieces.frame
        present = self._zones.of_unit[np.flatnonzero(np.bincount(pieces.unit))]
        small = 1000 * math.sqrt(np.quantile(self._zone_area[present], 0.1)) / frame.size
        step = np.clip(small / _KNOTS_PER_ZONE, 1, _MAX_KNOT_CELLS)
        down, across = (np.linspace(0, cells, math.ceil(cells / step) + 1) for cells in frame.shape)
        x, y = np.meshgrid(frame.left + across * frame.size, frame.top - down * frame.size)
        knots = self._kriging.predict_anywhere(x.ravel(), y.ravel()).reshape(x.shape)
        rows, columns = (
            interpolation_matrix(edges, np.arange(cells) + 0.5)
            for edges, cells in zip((down, across), frame.shape, strict=True)
        )
        return np.exp((rows @ knots @ columns.T).take(pieces.cell))
