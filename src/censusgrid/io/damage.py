"""Damage that GDAL reads past without a word, found from what a file says about itself.

The Snakefile imports this, so numerical libraries are imported where they are used.
"""

import json
import math
import mmap
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

_RECORD_SEPARATOR = b"\x1e"
# ArcGIS and WFS servers send one page of a large layer, and say so before or after its features.
_PAGE_NOTE = re.compile(
    rb'"(?:exceededTransferLimit"\s*:\s*true|(?:numberMatched|totalFeatures)"\s*:\s*(\d+))'
)
_NOTE_BYTES = 2000
_SHAPEFILE_HEADER_BYTES = 100
_EMPTY_SHAPE_BYTES = 76
_SHAPEFILE_SIGNATURE = 9994


class DamageError(Exception):
    """Says what is amiss. The reader adds the file's name and the remedy."""


def check_raster(path: str) -> None:
    """Most formats fail when a missing part is read. This is for the ones that do not."""
    import rasterio

    from censusgrid.io.geotiff import logged_errors

    # A file that does not open at all is for its reader to report.
    with suppress(rasterio.RasterioIOError), logged_errors() as errors, rasterio.open(path) as file:
        # A GeoTIFF may end with its mask or its scale, and GDAL would do without them.
        # It looks for both only when asked.
        _ = file.mask_flag_enums, file.scales
        lost = any("IO error" in each or "read directory" in each for each in errors)
        if lost or _ends_in_zeros(file):
            raise DamageError("it is shorter than it says")


def check_shapefile(path: Path, layer: str, shapeless: Sequence[int]) -> None:
    """Its header's count will not do, since that includes rows that an editor has deleted."""
    folder = path if path.is_dir() else path.parent
    parts = {each.suffix.lower(): each for each in folder.iterdir() if each.stem == layer}
    if ".shx" not in parts:
        return
    index = parts[".shx"].read_bytes()[_SHAPEFILE_HEADER_BYTES:]
    if (table := parts.get(".dbf")) and (rows := dbase_rows(table)) != len(index) // 8:
        raise DamageError(f"{table.name} has {rows:,} rows for {len(index) // 8:,} shapes")
    with parts[".shp"].open("rb") as file:
        for row in shapeless:
            # Offsets and lengths are in words of two bytes. A shape of type 0 is a true blank.
            offset, length = struct.unpack_from(">II", index, 8 * row)
            file.seek(2 * offset)
            record = file.read(8 + 2 * length)
            whole = len(record) == 8 + 2 * length and record[4:8] == length.to_bytes(4)
            blank = not any(record[8:12]) or 2 * length <= _EMPTY_SHAPE_BYTES
            if not (length and whole and blank):
                raise DamageError(f"shape {row + 1:,} of {parts['.shp'].name} cannot be read")


def check_shapes(path: Path) -> None:
    """A `.shp` or `.shx` by itself, which states its own length."""
    with path.open("rb") as file:
        signature, words = struct.unpack(">i20xi", file.read(28).ljust(28))
    if signature != _SHAPEFILE_SIGNATURE or path.stat().st_size < 2 * words:
        raise DamageError(f"{path.name} is cut short")


def dbase_rows(path: Path) -> int:
    """The number of rows of a shapefile's table, if it is whole."""
    if not path.stat().st_size:
        raise DamageError(f"{path.name} is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as table:
        rows, start, width = struct.unpack("<4xIHH", table[:12].ljust(12, b"\xff"))
        if len(table) < start + rows * width:
            raise DamageError(f"{path.name} is cut short")
        # Each row starts with a space, or with a star if it is deleted.
        marks = table[start : start + rows * width : width or 1]
    if 0 in marks and any(marks):
        raise DamageError(f"row {marks.index(0) + 1:,} of {path.name} is wiped out")
    return int(rows)


def tally_geojson(path: str, rows: int, shapes: int) -> tuple[int, int]:
    """How many features the file lists, and how many with a shape, given how many were read."""
    with (
        Path(path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        for note in _PAGE_NOTE.finditer(text[:_NOTE_BYTES] + text[-_NOTE_BYTES:]):
            if note[1] is None or int(note[1]) > rows:
                raise DamageError(f"its server says that it sent only the first {rows:,} features")
        # Parsing takes the whole file into memory, so it waits for a sign of a loss.
        keys = (sum(1 for _ in re.finditer(key, text)) for key in (b'"geometry"', b'"coordinates"'))
        if next(keys) <= rows and next(keys) <= shapes:
            return rows, shapes
        try:
            entries = _outlined(text[:])
        except json.JSONDecodeError as error:
            raise DamageError(f"line {error.lineno:,} is not valid JSON") from None
    entries = entries if isinstance(entries, list) else [entries]
    return len(entries), entries.count(True)


def tally_json_lines(path: str) -> tuple[int, int]:
    """How many features the file lists, and how many with a shape."""
    entries = []
    with Path(path).open("rb") as file:
        marked = file.peek(1).startswith(_RECORD_SEPARATOR)
        records = file.read().split(_RECORD_SEPARATOR)[1:] if marked else file
        for number, record in enumerate(records, 1):
            try:
                entries += [_outlined(record)] if record.strip() else []
            except json.JSONDecodeError:
                raise DamageError(f"line {number:,} is not valid JSON") from None
    return len(entries), entries.count(True)


def _outlined(text: bytes) -> Any:
    """JSON with each feature shrunk to whether it has a shape, so that none is held twice."""

    def shrink(each: dict[str, Any]) -> object:
        return each.get("features", any(map(each.get, ["geometry", "coordinates", "geometries"])))

    return json.loads(text, object_hook=shrink, strict=False)


def _ends_in_zeros(file: "DatasetReader") -> bool:
    """Whether GDAL would make up zeros for values that the file has lost."""
    path = Path(file.name)
    if file.driver == "ENVI" and path.is_file():
        header = file.tags(ns="ENVI")
        size = math.prod(file.shape) * file.read(window=((0, 1), (0, 1))).nbytes
        is_plain = header.get("file_compression", "0") == "0"
        return is_plain and path.stat().st_size < int(header.get("header_offset", 0)) + size
    if file.driver == "netCDF" and path.is_file():
        from scipy.io import netcdf_file

        with path.open("rb") as stream:
            if stream.read(4) in (b"CDF\x01", b"CDF\x02"):
                stream.seek(0)
                try:
                    netcdf_file(stream, mmap=True).close()
                except (ValueError, IndexError):
                    return True
    return False
