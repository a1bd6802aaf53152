"""Shapes that cross 180° or pass a pole: redrawn as they lie on the globe, or found torn."""

import numpy as np
import pyproj
import shapely

from censusgrid.core.arrays import Bools, Floats
from censusgrid.core.coverage import Shapes, polygonal
from censusgrid.core.ground import transformer

LONGEST_EDGE_DEGREES = 0.1
_POLAR_DEGREES = 85
_ROUNDING_DEGREES = 1e-5
_LONG_EDGE_METRES = 500_000
_GREATEST_STRETCH = 20
_TURNS = (-360, 0, 360)


def unwrapped(shapes: Shapes) -> Shapes:
    """An edge from 179° to -179° takes the short way, and so ends at 181°."""
    west, south, east, north = shapely.bounds(shapes).T
    doubtful = (east - west > 180) | (np.maximum(north, -south) > _POLAR_DEGREES)
    shapes = shapes.copy()
    for index in np.flatnonzero(doubtful):
        shapes[index] = _redrawn(shapes[index])
    return shapes


def split_at_180(polygons: Shapes) -> Shapes:
    """Unwrapped polygons with their parts beyond 180° moved to the other side of the map."""
    valid = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    world = shapely.box(-180, -90, 180, 90)
    sides = [polygonal(shapely.intersection(_turned(valid, turn), world)) for turn in _TURNS]
    return np.array([shapely.union_all(each) for each in zip(*sides, strict=True)], object)


def torn(shapes: Shapes, crs: str) -> Bools:
    """Which polygons have an edge that is many times longer on the map than on the ground."""
    large = np.flatnonzero(spans(shapes) > _LONG_EDGE_METRES)
    parts, shape = shapely.get_parts(shapes[large], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    on_map = np.hypot(*np.diff(points, axis=0).T)
    edges = np.flatnonzero((on_map > _LONG_EDGE_METRES) & (np.diff(ring) == 0))
    result = np.zeros(len(shapes), bool)
    for edge in edges:
        ends = transformer(crs, "EPSG:4326").transform(*points[edge : edge + 2].T)
        if on_map[edge] > _GREATEST_STRETCH * pyproj.Geod(ellps="WGS84").line_length(*ends):
            result[large[shape[part[ring[edge]]]]] = True
    return result


def spans(shapes: Shapes) -> Floats:
    """The longer side of each bounding box."""
    bounds = shapely.bounds(shapes)
    return (bounds[:, 2:] - bounds[:, :2]).max(axis=1)


def _turned(shapes: Shapes, degrees: int) -> Shapes:
    return shapely.transform(shapes, lambda xy: np.add(xy, (degrees, 0)))


def _redrawn(shape: shapely.Geometry) -> shapely.Geometry:
    if isinstance(shape, shapely.Point) or shape.is_empty:
        return shape
    if isinstance(shape, shapely.LineString):
        path = _path(shape)
        return shape if path is None else shapely.LineString(path)
    if isinstance(shape, shapely.Polygon):
        return _polygon(shape)
    parts = unwrapped(shapely.get_parts(shape))
    if isinstance(shape, shapely.MultiPolygon):
        return shapely.multipolygons(shapely.get_parts(parts))
    return type(shape)(list(parts))


def _polygon(polygon: shapely.Polygon) -> shapely.Geometry:
    rings = shapely.get_rings(polygon)
    paths = list(map(_path, rings))
    if all(path is None for path in paths):
        return polygon
    filled = [
        shapely.Polygon(ring) if path is None else _enclosed(path)
        for ring, path in zip(rings, paths, strict=True)
    ]
    shell, *holes = shapely.make_valid(filled, method="structure", keep_collapsed=False)
    holes = [_turned(np.array(holes, object), turn) for turn in _TURNS]
    # An ocean drawn from -179.9° to 179.9° shows by its islands that it goes the long way.
    if not shapely.intersects(shell, holes).any(axis=0).all():
        return polygon
    return polygonal(np.array([shapely.difference(shell, shapely.union_all(holes))]))[0]


def _enclosed(path: Floats) -> shapely.Polygon:
    """A ring that ends a full turn from its start goes around the nearer pole."""
    turn = path[-1] - path[0]
    if abs(turn[0]) < 180:
        return shapely.Polygon(path[:-1])
    pole = np.copysign(90, path[:, 1].mean())
    # From the vertex nearest to the pole, the way there crosses no edge.
    start = np.argmax(path[:, 1] * pole)
    path = np.concatenate([path[start:-1], path[: start + 1] + turn])
    path[:, 0] -= 360 * np.round(path[:, 0].mean() / 360)
    return shapely.Polygon([*path, (path[-1, 0], pole), (path[0, 0], pole)])


def _path(line: shapely.LineString) -> Floats | None:
    """Its vertices with longitudes that never jump, or None if it is right as it is."""
    xy = shapely.get_coordinates(line)
    xy = xy[np.append(True, np.diff(xy, axis=0).any(axis=1))]
    across, up = np.abs(np.diff(xy, axis=0)).T
    # An edge from -180° to 180° that turns along that meridian is a whole parallel.
    upright = across < _ROUNDING_DEGREES
    whole = (across > 360 - _ROUNDING_DEGREES) & (np.roll(upright, 1) | np.roll(upright, -1))
    if crosses := ((across > 180 + _ROUNDING_DEGREES) & ~whole).any():
        xy[1:, 0] -= 360 * np.cumsum(np.round(np.diff(xy[:, 0]) / 360))
        across, whole = np.abs(np.diff(xy[:, 0])), np.zeros_like(whole)
    ends = np.abs([xy[:-1, 1], xy[1:, 1]])
    polar = (ends.min(axis=0) > _POLAR_DEGREES) | (ends.max(axis=0) == 90)
    edges = np.flatnonzero(polar & ~whole & (up > 0) & (across > 2 * LONGEST_EDGE_DEGREES))
    if not len(edges):
        return xy if crosses and len(xy) > 1 + 2 * line.is_closed else None
    stretches = np.split(xy, edges + 1)
    chords = [_polar_chord(*xy[edge : edge + 2]) for edge in edges]
    return np.vstack([*map(np.vstack, zip(stretches, chords, strict=False)), stretches[-1]])


def _polar_chord(start: Floats, end: Floats) -> Floats:
    """Points between the two on a line that is straight on a polar map, not a spiral."""
    steps = np.linspace(1e-9, 1 - 1e-9, int(abs(end[0] - start[0]) / LONGEST_EDGE_DEGREES) + 2)
    angle, first, last = np.radians(abs(end[0] - start[0])), 90 - abs(start[1]), 90 - abs(end[1])
    weights = first * np.sin(steps * angle) + last * np.sin((1 - steps) * angle)
    from_pole = (first * last * np.sin(angle) / weights).clip(0)
    longitudes = start[0] + steps * (end[0] - start[0])
    return np.stack([longitudes, np.copysign(90 - from_pole, start[1] + end[1])], axis=1)
