"""Krige what a fit has left: as differences that join its density, or as a smooth factor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from censusgrid.allocate import with_unit_weights
from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import KnownCounts
from censusgrid.core.arrays import Arrays, Floats, interpolation_matrix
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
_RATIO_NUGGET = 0.01
_KNOTS_PER_ZONE = 4
_MAX_KNOT_CELLS = 32


@dataclass(frozen=True)
class Kriged(Lazy[int, Arrays]):
    """Densities per window."""

    variogram: Variogram | None
    """Of the residuals."""


def add_residuals(
    partition: Partition,
    known_counts: KnownCounts,
    trend: Windowed,
    zone_residuals: Floats | None,
    resolution: int,
    windows: Sequence[int],
    model: str = DEFAULT_MODEL,
) -> Kriged:
    """Kriges what the fit left: residuals of zones or of coarser cells.

    `model` names the variogram that is fitted to residuals.
    """
    if zone_residuals is not None:
        surface, variogram = _from_zones(partition, known_counts, zone_residuals, model)
    else:
        surface, variogram = _from_cells(partition.grid, trend, resolution, model)

    def of_window(window: int) -> Arrays:
        pieces = partition.pieces(window, resolution)
        density = trend[window]["density"] + surface(window, pieces)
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


@dataclass(frozen=True)
class RatioField:
    """A smooth factor that takes a density most of the way to each zone's count.

    Correction then has little left to do, so it leaves no steps at the borders.
    """

    level: float
    """The usual ratio, which `factor` leaves out."""
    kriging: ScatteredKriging | None = None
    centres: Floats = field(default_factory=lambda: np.empty((0, 2)))
    widths: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def through(cls, centres: Floats, ratios: Floats, areas: Floats) -> Self:
        """From each zone's ratio of known to predicted count, and its km²."""
        level = float(np.median(ratios))
        if len(ratios) < _MIN_ZONES:
            return cls(level)
        logs = np.log(ratios / level).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        # Over distances well within its range a variogram is linear, and so suits any zone size.
        variogram = Variogram(1, 3000 * math.sqrt(areas.sum()), _RATIO_NUGGET)
        return cls(level, ScatteredKriging(centres, logs, variogram), centres, 1000 * areas**0.5)

    def factor(self, pieces: Pieces) -> Floats:
        """Kriged on a lattice a few times finer than the window's small zones, and interpolated."""
        if self.kriging is None or not len(pieces.cell):
            return np.ones(len(pieces.cell))
        frame = pieces.frame
        low, high = np.reshape(frame.bounds, (2, 2))
        widths = self.widths[((self.centres >= low) & (self.centres <= high)).all(axis=1)]
        small = np.quantile(widths, 0.1) / frame.size if len(widths) else math.inf
        step = np.clip(small / _KNOTS_PER_ZONE, 1, _MAX_KNOT_CELLS)
        down, across = (np.linspace(0, cells, math.ceil(cells / step) + 1) for cells in frame.shape)
        x, y = np.meshgrid(frame.left + across * frame.size, frame.top - down * frame.size)
        knots = self.kriging.predict_anywhere(x.ravel(), y.ravel()).reshape(x.shape)
        rows, columns = (
            interpolation_matrix(edges, np.arange(cells) + 0.5)
            for edges, cells in zip((down, across), frame.shape, strict=True)
        )
        return np.exp((rows @ knots @ columns.T).take(pieces.cell))
