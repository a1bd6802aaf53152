"""Whether a download opens as the file that its name promises. Readers are imported on use."""

import gzip
import struct
import tarfile
import warnings
import zipfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from xml.parsers import expat

from censusgrid.config.downloads import TARBALLS
from censusgrid.retrieve.archives import DAMAGE
from censusgrid.retrieve.web import HEAD_BYTES, stand_in

_UNREADABLE = *DAMAGE, ValueError, struct.error, expat.ExpatError


def flaw_of(path: Path, member: str | None) -> str | None:
    """What is wrong with the file. `member` tells the format of one whose name does not."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    # A shapefile's note of its encoding is often empty.
    if path.suffix.lower() != ".cpg" and (instead := stand_in(head)):
        return f"{instead}, not the file"
    for name in [".zip"] * head.startswith(b"PK\3\4") + [path.name, member or ""]:
        for endings, (kind, is_whole) in _FORMATS.items():
            if name.lower().endswith(endings):
                with warnings.catch_warnings(), suppress(*_UNREADABLE):
                    warnings.simplefilter("ignore")
                    if is_whole(path):
                        return None
                return f"no whole {kind}: the file is cut short, or of another kind"
    return None


def _zip(path: Path) -> bool:
    # GDAL knows more methods of compression than Python does.
    with zipfile.ZipFile(path) as archive, suppress(RuntimeError):
        return archive.testzip() is None
    return True


def _tar(path: Path) -> bool:
    with tarfile.open(path) as archive:
        return bool(archive.getmembers())


def _gzip(path: Path) -> bool:
    with gzip.open(path) as stream:
        return stream.seek(0, 2) > 0


def _raster(path: Path) -> bool:
    import rasterio
    from rasterio.errors import RasterioError

    from censusgrid.core.geotiff import bounded_cache

    with suppress(RasterioError), bounded_cache(), rasterio.open(path) as raster:
        for _, window in raster.block_windows(1) if raster.count else []:
            raster.read(window=window)
        return True
    return False


def _vectors(path: Path) -> bool:
    import pyogrio

    from censusgrid.retrieve.damage import DamageError
    from censusgrid.retrieve.ogr import read_layer

    with suppress(RuntimeError, DamageError):
        for layer, _ in pyogrio.list_layers(path):
            deque(read_layer(str(path), layer), maxlen=0)
        return True
    return False


def _xml(path: Path) -> bool:
    # GDAL takes a GML file that is cut short for an empty one. Expat lacks East Asian encodings.
    with path.open("rb") as file, suppress(ValueError):
        expat.ParserCreate().ParseFile(file)
    return True


def _workbook(path: Path) -> bool:
    from python_calamine import CalamineError, CalamineWorkbook

    with suppress(CalamineError), CalamineWorkbook.from_path(path) as book:
        return bool(book.sheet_names)
    return False


def _parquet(path: Path) -> bool:
    from pyarrow import parquet

    return parquet.read_metadata(path) is not None


def _shapes(path: Path) -> bool:
    """The parts of a shapefile arrive one by one, but each states its own length."""
    with path.open("rb") as file:
        signature, words = struct.unpack(">i20xi", file.read(28))
    return bool(signature == 9994 and 2 * words <= path.stat().st_size)


def _attributes(path: Path) -> bool:
    with path.open("rb") as file:
        rows, header, width = struct.unpack("<4xIHH", file.read(12))
    return bool(header + rows * width <= path.stat().st_size)


_FORMATS: dict[tuple[str, ...], tuple[str, Callable[[Path], bool]]] = {
    (".zip", ".xlsx", ".xlsm", ".ods", ".kmz"): ("zip archive", _zip),
    TARBALLS: ("tar archive", _tar),
    (".gz",): ("gzip file", _gzip),
    (".tif", ".tiff", ".nc", ".jp2", ".asc"): ("raster", _raster),
    (".gpkg", ".fgb", ".geojson", ".json", ".geojsonl", ".ndjson"): ("vector file", _vectors),
    (".gml", ".kml", ".gpx", ".osm"): ("XML file", _xml),
    (".xls",): ("workbook", _workbook),
    (".parquet", ".geoparquet", ".pq"): ("Parquet file", _parquet),
    (".shp", ".shx"): ("part of a shapefile", _shapes),
    (".dbf",): ("dBase table", _attributes),
}
