"""One layer of a file that GDAL reads, in batches.

GDAL passes over much damage and gives the features that are left, so what it gave is checked.
"""

import csv
import struct
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely

from censusgrid.core.arrays import Ints
from censusgrid.core.coverage import Shapes
from censusgrid.core.formats import is_pbf
from censusgrid.io.damage import DamageError, check_shapefile, tally_geojson, tally_json_lines
from censusgrid.io.labels import SHAPE_COLUMN

BATCH_ROWS = 65_536
# As floats, long ids in a column with a gap would lose digits.
EXACT_INTEGERS = {"integer_object_nulls": True}
_MESHES = {15, 16}
_WITH_ROW_COUNT = {"GPKG", "FlatGeobuf", "OpenFileGDB"}


def read_layer(path: str, layer: str, **options: Any) -> Iterator[pd.DataFrame]:
    """GeoDataFrames, if the layer has shapes. Damage may show only after the last batch."""
    rows, shapeless = 0, []
    with pyogrio.open_arrow(
        path, layer=layer, batch_size=BATCH_ROWS, use_pyarrow=True, return_fids=True, **options
    ) as (about, reader):
        of_shapes = [index for index, field in enumerate(reader.schema) if _holds_shapes(field)]
        of_values = [index for index in range(1, len(reader.schema)) if index not in of_shapes]
        for batch in reader:
            batch.validate(full=True)
            rows += len(batch)
            table = batch.select(of_values).to_pandas(**EXACT_INTEGERS)
            if of_shapes:
                wkb = batch.column(of_shapes[0])
                shapeless += batch.column(0).filter(wkb.is_null()).to_pylist()
                table[SHAPE_COLUMN] = gpd.GeoSeries(_from_wkb(wkb), crs=about["crs"])
                table = gpd.GeoDataFrame(table, geometry=SHAPE_COLUMN)
            yield table
    # An OpenStreetMap file is checked once for all its layers.
    if not is_pbf(path):
        _check_all_read(path, pyogrio.read_info(path, layer=layer), rows, shapeless)


def check_pbf(path: str) -> None:
    """Any layer takes a pass over all of an OpenStreetMap file, and points take the least work."""
    _ids(path, "points", where="osm_id IS NULL")


def parsed_by_gdal(texts: Iterable[str]) -> Shapes:
    """From WKT, GeoJSON or hexadecimal WKB, with arcs as short edges. None where that fails."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "shapes.csv")
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("row", "shape"), *enumerate(texts)])
        wkb = pyogrio.raw.read(path, columns=[], GEOM_POSSIBLE_NAMES="shape", MAX_LINE_SIZE=-1)[2]
    return shapely.from_wkb([each and _with_plain_faces(each) for each in wkb])


def _with_plain_faces(wkb: bytes) -> bytes:
    """A mesh, as of a building in 3D, differs from a multipolygon only by its type codes."""
    order, kind, faces = struct.unpack_from("<BII", wkb.ljust(9))
    # The thousands of a code say whether the points have a height and a measure.
    extra, kind = divmod(kind, 1000)
    if order != 1 or kind not in _MESHES:
        return wkb
    plain, at, point_bytes = bytearray(wkb), 9, 8 * (2 + extra.bit_count())
    struct.pack_into("<I", plain, 1, 1000 * extra + shapely.GeometryType.MULTIPOLYGON)
    for _ in range(faces):
        struct.pack_into("<I", plain, at + 1, 1000 * extra + shapely.GeometryType.POLYGON)
        (rings,), at = struct.unpack_from("<I", wkb, at + 5), at + 9
        for _ in range(rings):
            at += 4 + point_bytes * struct.unpack_from("<I", wkb, at)[0]
    return bytes(plain)


def _holds_shapes(field: pa.Field) -> bool:
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", name) in {"geoarrow.wkb", "ogc.wkb"}


def _from_wkb(column: pa.Array) -> Shapes:
    wkb = column.to_numpy(zero_copy_only=False)
    try:
        return shapely.from_wkb(wkb)
    except (NotImplementedError, shapely.errors.GEOSException):
        # Shapely has no arcs or meshes.
        shapes = parsed_by_gdal(each.hex().upper() if each else "" for each in wkb)
    if shapely.is_missing(shapes).sum() > column.null_count:
        raise DamageError("some of its shapes cannot be read")
    return shapes


def _check_all_read(
    path: str, info: Mapping[str, Any], rows: int, shapeless: Sequence[int]
) -> None:
    """Compare what was read with what the file holds. `info` is from `pyogrio.read_info`.

    `shapeless` are the feature ids of the rows that came without a shape.
    """
    driver, layer, on_disk = info["driver"], info["layer_name"], Path(path).exists()
    if driver == "ESRI Shapefile" and on_disk:
        return check_shapefile(Path(path), layer, shapeless)
    listed, shapes = info["features"], 0
    if driver == "GeoJSONSeq" and on_disk:
        listed, shapes = tally_json_lines(path)
    elif driver == "GeoJSON" and on_disk:
        listed, shapes = tally_geojson(path, rows, rows - len(shapeless))
    elif driver == "MapInfo File" and (index := Path(path).with_suffix(".id")).exists():
        # It has the offset of each row's shape, or 0.
        listed, shapes = len(_ids(path, layer)), int(np.count_nonzero(np.fromfile(index, np.int32)))
    elif driver not in _WITH_ROW_COUNT:
        # This slower reader raises the errors that end a stream of batches without a word.
        listed = len(_ids(path, layer))
    elif driver == "GPKG" and shapeless and info["geometry_name"]:
        shapes = rows - len(_ids(path, layer, where=f'"{info["geometry_name"]}" IS NULL'))
    if listed > rows:
        hint = '; each needs `"type": "Feature"`, spelled so' * driver.startswith("GeoJSON")
        raise DamageError(f"it lists {listed:,} features, of which only {rows:,} can be read{hint}")
    if (lost := shapes - rows + len(shapeless)) > 0:
        raise DamageError(f"{lost:,} of its {shapes:,} shapes cannot be read")
    return None


def _ids(path: str, layer: str, where: str | None = None) -> Ints:
    return pyogrio.read_bounds(path, layer=layer, where=where)[0]
