"""Add a fit's kriged residuals to its density."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import Knowledge
from censusgrid.core.arrays import Arrays, Floats
from censusgrid.core.grid import Grid
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.fit.weights import with_unit_weights
from censusgrid.krige.nested import REACH, krige_nested
from censusgrid.krige.ratios import RatioField
from censusgrid.krige.scattered import ScatteredKriging
from censusgrid.krige.variogram import DEFAULT_MODEL, Variogram, variogram_of_rasters

_VARIOGRAM_WINDOWS = 16
Surface = Callable[[int, Pieces], Floats]


@dataclass(frozen=True)
class Kriged(Lazy[int, Arrays]):
    """Densities per window."""

    variogram: Variogram | None
    """Of the residuals. Ratios have a fixed one, which says nothing about the study."""


def add_residuals(
    land: Land,
    knowledge: Knowledge,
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
        surface, variogram = _from_zones(land, knowledge, zone_residuals, model)
    elif "residual" in next(iter(trend.values())):
        surface, variogram = _from_cells(land.grid, trend, resolution, model)
    else:
        surface, variogram, join = _from_ratios(land, knowledge, trend), None, np.multiply

    def of_window(window: int) -> Arrays:
        pieces = land.pieces(window, resolution)
        density = join(trend[window]["density"], surface(window, pieces))
        return with_unit_weights({"density": density.astype(np.float32)}, pieces)

    return Kriged(of_window, windows, variogram)


def _from_ratios(land: Land, knowledge: Knowledge, trend: Windowed) -> Surface:
    field = RatioField(land, knowledge.training, trend)
    return lambda _, pieces: field.factor(pieces)


def _from_zones(
    land: Land, knowledge: Knowledge, residuals: Floats, model: str
) -> tuple[Surface, Variogram | None]:
    known = np.isfinite(residuals)
    if not known.any():
        return lambda _, pieces: np.zeros(len(pieces.cell)), None
    centres = knowledge.zone_centres(land.unit_area)
    kriging = ScatteredKriging(centres[known], residuals[known], model)

    def surface(_: int, pieces: Pieces) -> Floats:
        return kriging.predict(knowledge.centres, pieces.unit, *pieces.centres())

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
        return krige_nested(residuals, coarser // resolution, coarser, variogram).ravel()[
            pieces.cell
        ]

    return surface, variogram
