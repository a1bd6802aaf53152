"""The inhabited cells of a whole grid as GeoParquet, a window at a time."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from censusgrid.core.arrays import Ints
from censusgrid.core.geotiff import bounded_cache, opened
from censusgrid.core.grid import Grid
from censusgrid.core.ground import transformer
from censusgrid.core.threads import in_order
from censusgrid.publish.columns import unused
from censusgrid.publish.exports.verify import read_window
from censusgrid.publish.geoparquet import GEOMETRY, writing_polygons

_PLACE = [("id", pa.string()), *((name, pa.float64()) for name in ("x", "y", "lon", "lat"))]
_DEGREE_DECIMALS = 6
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
# Little-endian, a polygon, one ring, five points.
_WKB_HEAD = b"\x01" + np.array([3, 1, len(_CORNERS)], "<u4").tobytes()
_WKB_SQUARE = np.dtype([("head", f"V{len(_WKB_HEAD)}"), ("ring", "<f8", _CORNERS.shape)])


def write_cells(
    whole: str | Path, grid: Grid, resolution: int, path: str | Path, threads: int = 1
) -> None:
    prefix = f"CRS{crs_code(grid.crs)}RES{resolution}mN"
    # GDAL's own tags are in capitals.
    tags = {name: text for name, text in opened(whole).tags().items() if name.islower()}
    variable = unused(tags["variable"], [*dict(_PLACE), GEOMETRY])

    def of_window(window: int) -> list[pa.Array]:
        counts, frame = read_window(whole, grid, window, resolution), grid.frame(window, resolution)
        row, column = np.nonzero(counts > 0)
        east = int(frame.left) + column * resolution
        north = int(frame.top) - (row + 1) * resolution
        northing, easting = (pa.array(each).cast(pa.string()) for each in (north, east))
        ids = pc.binary_join_element_wise(prefix, northing, "E", easting, "")
        x, y = east + resolution / 2, north + resolution / 2
        degrees = np.round(transformer(grid.crs, "EPSG:4326").transform(x, y), _DEGREE_DECIMALS)
        return [ids, x, y, *degrees, counts[row, column], _squares(east, north, resolution)]

    columns = [*_PLACE, (variable, pa.int64())]
    with bounded_cache(), writing_polygons(path, columns, grid.crs, tags) as writer:
        for arrays in in_order(of_window, grid.windows, threads):
            if len(arrays[0]):
                writer.write_table(pa.table(arrays, schema=writer.schema))


def crs_code(crs: str) -> str:
    """The EPSG code, or else X and a digest of the definition, so that no two systems share ids."""
    code = pyproj.CRS(crs).to_epsg(min_confidence=100)
    return str(code) if code else "X" + hashlib.sha256(crs.encode()).hexdigest()[:8]


def _squares(east: Ints, north: Ints, size: int) -> pa.Array:
    """As WKB, laid out directly: making a shape of each would take most of the table's time."""
    squares = np.empty(len(east), _WKB_SQUARE)
    squares["head"] = _WKB_HEAD
    squares["ring"] = np.stack([east, north], axis=1)[:, None] + size * _CORNERS
    layout = pa.binary(_WKB_SQUARE.itemsize)
    packed = pa.py_buffer(squares.view(np.uint8))
    return pa.Array.from_buffers(layout, len(squares), [None, packed]).cast(pa.binary())
