"""Open a downloaded file: see that it is the whole of what its name says, and unpack it."""

import gzip
import lzma
import shutil
import tarfile
import warnings
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO
from xml.parsers import expat

from censusgrid.config.downloads import TARBALLS
from censusgrid.download.web import HEAD_BYTES, stand_in
from censusgrid.errors import InputError
from censusgrid.io.damage import DamageError, check_raster, check_shapes, dbase_rows

MAX_UNPACKED_BYTES = 200e9
_CHUNK_BYTES = 2**22
_SPARE_BYTES = 2**28
_BROKEN = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError
_UNREADABLE = *_BROKEN, DamageError, ValueError, RuntimeError, expat.ExpatError


def flaw_of(path: Path, member: str | None) -> str | None:
    """What is wrong with the file. `member` tells the format of one whose name does not."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    # A shapefile's note of its encoding is often empty.
    if path.suffix.lower() != ".cpg" and (instead := stand_in(head)):
        return f"{instead}, not the file"
    for name in [".zip"] * head.startswith(b"PK\3\4") + [path.name, member or ""]:
        for endings, (kind, check) in _FORMATS.items():
            if name.lower().endswith(endings):
                with warnings.catch_warnings(action="ignore"), suppress(*_UNREADABLE):
                    check(path)
                    return None
                return f"no whole {kind}: the file is cut short, or of another kind"
    return None


def unpack(archive: Path, name: str, folder: Path) -> None:
    """`name` tells the format. Links and devices are left out."""
    written = 0
    try:
        for member, stream in _members(archive, name, folder):
            path = PurePosixPath(member.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"{name} holds '{member}', which lies outside it. Not unpacked.")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with stream, (folder / path).open("wb") as file:
                while chunk := stream.read(_CHUNK_BYTES):
                    # Only a zip says beforehand how much it holds.
                    _check_size(name, folder, written, len(chunk))
                    written += file.write(chunk)
    except (*_BROKEN, RuntimeError) as error:
        raise InputError(f"Cannot unpack {name}: {error}.") from None


def _check_size(name: str, folder: Path, written: int, more: int) -> None:
    size = f"{name} unpacks to {(written + more) / 1e9:,.1f} GB or more"
    if written + more > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{size}; the limit is {MAX_UNPACKED_BYTES / 1e9:.0f} GB. "
            "Unpack what the study needs, and name it with `path`."
        )
    if more + _SPARE_BYTES > shutil.disk_usage(folder).free:
        raise InputError(f"{size}, which would fill the disk of {folder}. Free some space.")


def _members(
    archive: Path, name: str, folder: Path
) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if name.lower().endswith(TARBALLS):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    yield entry.name, stream
    elif name.lower().endswith(".gz"):
        yield name[: -len(".gz")], gzip.open(archive)  # noqa: SIM115
    else:
        with zipfile.ZipFile(archive) as zipped:
            _check_size(name, folder, 0, sum(info.file_size for info in zipped.infolist()))
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, zipped.open(info)


def _zip(path: Path) -> None:
    # GDAL knows more methods of compression than Python does.
    with zipfile.ZipFile(path) as archive, suppress(RuntimeError):
        if archive.testzip():
            raise DamageError


def _tar(path: Path) -> None:
    with tarfile.open(path) as archive:
        if not archive.getmembers():
            raise DamageError


def _gzip(path: Path) -> None:
    with gzip.open(path) as stream:
        if not stream.seek(0, 2):
            raise DamageError


def _raster(path: Path) -> None:
    import rasterio

    from censusgrid.io.geotiff import bounded_cache

    check_raster(str(path))
    with bounded_cache(), rasterio.open(path) as raster:
        for _, window in raster.block_windows(1) if raster.count else []:
            raster.read(window=window)


def _vectors(path: Path) -> None:
    import pyogrio

    from censusgrid.io.ogr import read_layer

    for layer, _ in pyogrio.list_layers(path):
        deque(read_layer(str(path), layer), maxlen=0)


def _xml(path: Path) -> None:
    # GDAL takes a GML file that is cut short for an empty one. Expat lacks East Asian encodings.
    with path.open("rb") as file, suppress(ValueError):
        expat.ParserCreate().ParseFile(file)


def _workbook(path: Path) -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        CalamineWorkbook.from_path(path).close()
    except CalamineError:
        raise DamageError from None


def _parquet(path: Path) -> None:
    from pyarrow import parquet

    parquet.read_metadata(path)


# Each check raises if the file is not whole.
_FORMATS: dict[tuple[str, ...], tuple[str, Callable[[Path], object]]] = {
    (".zip", ".xlsx", ".xlsm", ".ods", ".kmz"): ("zip archive", _zip),
    TARBALLS: ("tar archive", _tar),
    (".gz",): ("gzip file", _gzip),
    (".tif", ".tiff", ".nc", ".jp2", ".asc"): ("raster", _raster),
    (".gpkg", ".fgb", ".geojson", ".json", ".geojsonl", ".ndjson"): ("vector file", _vectors),
    (".gml", ".kml", ".gpx", ".osm"): ("XML file", _xml),
    (".xls",): ("workbook", _workbook),
    (".parquet", ".geoparquet", ".pq"): ("Parquet file", _parquet),
    (".shp", ".shx"): ("part of a shapefile", check_shapes),
    (".dbf",): ("dBase table", dbase_rows),
}
