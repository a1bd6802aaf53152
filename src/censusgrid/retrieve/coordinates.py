"""Refuse a coordinate system that is missing or cannot be the file's."""

from collections.abc import Sequence

import numpy as np
import pyproj
from pyproj.exceptions import CRSError

from censusgrid.errors import InputError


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
