"""Lay the grid over the units."""

import math
from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from censusgrid.config.census import GridSettings
from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Grid
from censusgrid.core.ground import WORLD_CRS, parse_crs
from censusgrid.errors import InputError
from censusgrid.io.vectors import projected

MAX_STUDY_CELLS = 4e9
MAX_EXTENT_CELLS = 4e10
_WINDOW_CELLS = 512
_GEOTIFF_BLOCK_STEP = 16
_SMALLEST_STUDY_METRES = 50
_AROUND_THE_GLOBE_DEGREES = 270
_LONGEST_SIDE_DEGREES = 30
_LARGEST_DEGREES = 360, 90, 360, 90


def choose_crs(settings: GridSettings, boundaries: Sequence[gpd.GeoDataFrame]) -> str:
    for rows in boundaries:
        _check_place(rows)
    if settings.crs is None:
        return _equal_area_around(boundaries)
    crs = parse_crs(settings.crs, "grid.crs")
    if not crs.is_projected or crs.axis_info[0].unit_conversion_factor != 1:
        raise InputError(
            f"grid.crs: {settings.crs} is not in metres. "
            "Choose a projected system that is, or leave the key out."
        )
    return f"EPSG:{settings.crs}" if settings.crs.isdecimal() else settings.crs


def lay_grid(
    shapes: Shapes, crs: str, settings: GridSettings, window_cells: int | None = None
) -> Grid:
    coarsest, finest = settings.resolutions[0], settings.resolutions[-1]
    bounds = shapely.total_bounds(shapes)
    # Rounding keeps projection noise from adding an empty row to units that end on a grid line.
    left, bottom = (math.floor(round(edge, 6) / coarsest) * coarsest for edge in bounds[:2])
    right, top = (math.ceil(round(edge, 6) / coarsest) * coarsest for edge in bounds[2:])
    width, height = right - left, top - bottom
    _check_size(width * height / finest**2, MAX_EXTENT_CELLS, "The study's bounding box", finest)

    step = math.lcm(coarsest // finest, _GEOTIFF_BLOCK_STEP)
    window_cells = window_cells or max(_WINDOW_CELLS // step, 1) * step
    grid = Grid(crs, left, top, width, height, settings.resolutions, window_cells, [])
    down, across = np.indices(grid.window_shape).reshape(2, -1) * grid.window_metres
    west, north, edge = left + across, top - down, grid.window_metres
    boxes = shapely.box(west, (north - edge).clip(min=bottom), (west + edge).clip(max=right), north)
    windows = np.unique(shapely.STRtree(boxes).query(shapes, predicate="intersects")[1])
    cells = sum(grid.frame(window).cells for window in windows)
    _check_size(cells, MAX_STUDY_CELLS, "The study area", finest)
    tiles = np.array_split(windows, min(math.ceil(cells / settings.tile_cells), len(windows)))
    return replace(grid, tiles=[tile.tolist() for tile in tiles])


def _check_place(rows: gpd.GeoDataFrame) -> None:
    """Refuse coordinates that cannot be in the projection that their file claims."""
    bounds, source = rows.total_bounds, rows.attrs["source"]
    if not rows.crs.is_projected or not np.isfinite(bounds).all():
        return
    span = max(bounds[2:] - bounds[:2])
    if span < _SMALLEST_STUDY_METRES or (np.abs(bounds) <= _LARGEST_DEGREES).all():
        raise InputError(
            f"The boundaries in {source} span only {span:.0f} m. "
            "If their coordinates are degrees, set `census.crs: EPSG:4326`."
        )
    x, y = (bounds[:2] + bounds[2:]) / 2
    if not np.isfinite(pyproj.Proj(rows.crs)(x, y, inverse=True)).all():
        raise InputError(f"{source} lies nowhere on Earth in {rows.crs.name}. Check its CRS.")


def _check_size(cells: float, limit: float, subject: str, resolution: int) -> None:
    if cells > limit:
        raise InputError(
            f"{subject} holds about {cells / 1e9:,.1f} billion cells of {resolution} m; the limit "
            f"is {limit / 1e9:.0f} billion. Choose coarser `grid.resolutions`, or split the study."
        )


def _equal_area_around(boundaries: Sequence[gpd.GeoDataFrame]) -> str:
    corners = np.concatenate([_outermost_degrees(rows) for rows in boundaries])
    corners = corners[np.isfinite(corners).all(axis=1)]
    if not len(corners):
        raise InputError(f"{boundaries[0].attrs['source']} has no shape on Earth. Check its CRS.")
    # Longitudes are taken around their circular mean, for studies that cross 180°.
    around = np.angle(np.exp(1j * np.radians(corners[:, 0])).mean(), deg=True)
    corners[:, 0] = (corners[:, 0] - around + 180) % 360 - 180 + around
    longitude, latitude = (corners.min(axis=0) + corners.max(axis=0)) / 2
    longitude = (longitude + 180) % 360 - 180
    if np.ptp(corners[:, 0]) > _AROUND_THE_GLOBE_DEGREES:
        if corners[:, 1].min() < 0 < corners[:, 1].max():
            return WORLD_CRS
        longitude, latitude = 0, math.copysign(90, latitude)
    return f"+proj=laea +lat_0={latitude:.1f} +lon_0={longitude:.1f} +datum=WGS84 +units=m"


def _outermost_degrees(rows: gpd.GeoDataFrame) -> Floats:
    """The corners of each row's box, or its outline where they say nothing of what lies between."""
    boxes = rows.envelope.to_crs(4326).to_numpy()
    west, _, east, _ = shapely.bounds(boxes).T
    wide = ~(east - west < 180)
    # The long side of a box would otherwise pass for a gap between its corners.
    narrow = shapely.segmentize(boxes[~wide], _LONGEST_SIDE_DEGREES)
    return shapely.get_coordinates([*narrow, *projected(rows[wide], "EPSG:4326")])
