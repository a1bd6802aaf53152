"""Where cells lie on the Earth, how large they really are, and whether a CRS can be a file's."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyproj
from pyproj.exceptions import CRSError

from censusgrid.core.arrays import Floats, interpolation_matrix
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError

WORLD_CRS = "EPSG:6933"
"""Equal in area everywhere, and cut at 180°."""
_KNOTS = 9
_EARTH = pyproj.Geod(ellps="WGS84")
_PROBE_METRES = 1000
_EQUAL_AREA_TOLERANCE = 1e-6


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
    x, y = np.meshgrid(np.linspace(left, right, _KNOTS), np.linspace(top, bottom, _KNOTS))
    ground = _ground_per_map_area(frame.crs, x.ravel(), y.ravel()).reshape(x.shape)
    nominal = frame.size**2 / 1e6
    if np.abs(ground - 1).max() < _EQUAL_AREA_TOLERANCE:
        return np.full(frame.shape, nominal)
    down, across = (
        interpolation_matrix(np.linspace(0, cells, _KNOTS), np.arange(cells) + 0.5)
        for cells in frame.shape
    )
    return down @ (nominal * ground) @ across.T


def _ground_per_map_area(crs: str, x: Floats, y: Floats) -> Floats:
    """Measured on small squares, since PROJ's own scale takes some systems to be of a sphere."""
    across, up = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) * _PROBE_METRES / 2
    squares = zip(
        *_projection(crs)(x[:, None] + across, y[:, None] + up, inverse=True), strict=True
    )
    areas = np.abs([_EARTH.polygon_area_perimeter(*square)[0] for square in squares])
    # Corners of a world map can lie off the globe.
    return np.where(np.isfinite(areas) & (areas > 0), areas / _PROBE_METRES**2, 1.0)


def parse_crs(text: object, owner: str) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(text)
    except CRSError:
        raise InputError(f"{owner}: {text} is no coordinate system. Try EPSG:<code>.") from None


def checked_crs(stated: object, bounds: Sequence[float], path: str) -> pyproj.CRS:
    if not stated:
        raise InputError(f"{path} has no coordinate system. Set `crs`, as in `crs: EPSG:4326`.")
    crs = parse_crs(stated, path)
    if not (crs.is_geographic or crs.is_projected):
        raise InputError(f"{path} is in {crs.name}, which has no place on Earth. Set `crs`.")
    left, bottom, right, top = np.abs(bounds)
    # Cells of a global raster may reach a little past the poles.
    if crs.is_geographic and (max(left, right) > 365 or max(bottom, top) > 95):
        raise InputError(
            f"{path} claims longitude and latitude, but its coordinates reach "
            f"{max(left, right):,.0f}, {max(bottom, top):,.0f}. Set `crs` to the true system."
        )
    return crs
