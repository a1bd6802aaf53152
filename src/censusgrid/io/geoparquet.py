"""Write GeoParquet a row group at a time, which geopandas cannot, and the study's outline in it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import shapely

from censusgrid.core.coverage import Shapes
from censusgrid.core.files import replacing

GEOMETRY = "geometry"
_ROUNDING_SQUARE_METRES = 1e-6
_SQUARE_METRES_PER_UNIT = 0.01
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@contextmanager
def writing_polygons(
    path: str | Path,
    columns: list[tuple[str, pa.DataType]],
    crs: str,
    tags: Mapping[str, str] | None = None,
) -> Iterator[pq.ParquetWriter]:
    """For tables of these columns, and a last one of polygons as WKB."""
    described = {
        "encoding": "WKB",
        "geometry_types": ["Polygon"],
        "crs": pyproj.CRS(crs).to_json_dict(),
    }
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: described}}
    schema = pa.schema(
        [*columns, (GEOMETRY, pa.binary())], {**(tags or {}), "geo": json.dumps(geo)}
    )
    with (
        replacing(path) as draft,
        pq.ParquetWriter(draft, schema, compression="zstd", use_dictionary=False) as writer,
    ):
        yield writer


def dissolved(units: Shapes) -> Shapes:
    """The union of polygons that do not overlap, as separate polygons."""
    with suppress(shapely.errors.GEOSException):
        outline = _from_unshared_edges(units)
        error = abs(outline.area - shapely.area(units).sum())
        if error < _SQUARE_METRES_PER_UNIT * len(units) and outline.is_valid:
            return shapely.get_parts(outline)
    # Edges that almost coincide can defeat the short cut.
    return shapely.get_parts(shapely.union_all(units))


def write_outline(outline: Shapes, crs: str, path: str | Path) -> None:
    with writing_polygons(path, [], crs) as writer:
        writer.write_table(pa.table([shapely.to_wkb(outline)], schema=writer.schema))


def _from_unshared_edges(units: Shapes) -> shapely.Geometry:
    """An overlay of the units would spend most of its time on the edges that neighbours share."""
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(_unshared_edges(units))]))
    inside = shapely.area(faces) < _ROUNDING_SQUARE_METRES
    points = shapely.STRtree(shapely.point_on_surface(faces))
    inside[points.query(units, predicate="intersects")[1]] = True
    return shapely.coverage_union_all(faces[inside])


def _unshared_edges(units: Shapes) -> Shapes:
    """Joined into lines where they follow each other."""
    rings = shapely.get_rings(shapely.get_parts(units))
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    points = xy.view(complex).ravel()
    edges = np.flatnonzero((ring[:-1] == ring[1:]) & (points[:-1] != points[1:]))
    low, high = (end(points[edges], points[edges + 1]) for end in (np.minimum, np.maximum))
    # Sorting by a hash brings twins together. If it fails to, they only cost time.
    x, y = (low + high).view(np.uint64).reshape(-1, 2).T
    order = np.argsort(x * _HASH_FACTOR + y)
    low, high = low[order], high[order]
    twins = (low[:-1] == low[1:]) & (high[:-1] == high[1:])
    edges = np.delete(edges, np.concatenate([order[:-1][twins], order[1:][twins]]))

    starts = np.diff(edges, prepend=-2) > 1
    line = np.cumsum(starts) - 1
    first = np.flatnonzero(starts)
    vertices = np.insert(edges + 1, first, edges[first])
    return shapely.linestrings(xy[vertices], indices=np.insert(line, first, line[first]))
