"""Where cells lie on the Earth, and how large they really are."""

from functools import cache

import numpy as np
import pyproj

from censusgrid.core.arrays import Floats, interpolation_matrix
from censusgrid.core.grid import Frame

_KNOTS = 9


@cache
def transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


@cache
def _projection(crs: str) -> pyproj.Proj:
    return pyproj.Proj(crs)


def latitude(frame: Frame) -> float:
    left, bottom, right, top = frame.bounds
    return float(_projection(frame.crs)((left + right) / 2, (bottom + top) / 2, inverse=True)[1])


def cell_areas(frame: Frame) -> Floats:
    """Square kilometres on the ground, which differ from the map's unless it is equal-area."""
    left, bottom, right, top = frame.bounds
    projection = _projection(frame.crs)
    x, y = np.meshgrid(np.linspace(left, right, _KNOTS), np.linspace(top, bottom, _KNOTS))
    scale = np.asarray(projection.get_factors(*projection(x, y, inverse=True)).areal_scale)
    # Corners of a world map can lie off the globe.
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1.0).round(7)
    nominal = frame.size**2 / 1e6
    if (scale == 1).all():
        return np.full(frame.shape, nominal)
    down, across = (
        interpolation_matrix(np.linspace(0, cells, _KNOTS), np.arange(cells) + 0.5)
        for cells in frame.shape
    )
    return down @ (nominal / scale) @ across.T
