"""What a file's name says about it, and which files belong to it. The Snakefile imports this."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from censusgrid.errors import InputError

_PARQUET = {".parquet", ".geoparquet", ".pq"}
_CSV = {".csv", ".tsv", ".psv"}
_TABLE = _CSV | {".xlsx", ".ods"}
_VECTOR = _PARQUET | _TABLE | {".shp", ".shz", ".gpkg", ".sqlite", ".gdb", ".fgb", ".pbf", ".osm"}
_VECTOR |= {".geojson", ".json", ".geojsonl", ".geojsons", ".jsonl", ".ndjson", ".topojson"}
_VECTOR |= {".gml", ".kml", ".kmz", ".gpx", ".jml", ".tab", ".mif", ".dxf", ".dgn", ".gmt", ".zip"}
# Each takes the place of the file's suffix, or follows it.
_WORLD_FILES = ".tfw .tifw .tiffw .wld .pgw .jgw .j2w .blw .prj .aux .aux.xml .msk .ovr"
_HEADERS = f".hdr .ige {_WORLD_FILES}"
_SIDECARS = {
    ".shp": ".shx .dbf .prj .cpg",
    ".dbf": ".cpg",
    ".gpkg": "-wal .aux.xml",
    ".sqlite": "-wal",
    ".csv": ".csvt .prj",
    ".gml": ".xsd",
    ".tab": ".dat .map .id",
    ".mif": ".mid",
    ".grd": ".gri .aux.xml",
    ".sdat": ".sgrd .prj .aux.xml",
    ".rst": ".rdc .ref .aux.xml",
    ".nc": ".aux.xml",
    **dict.fromkeys([".tif", ".tiff", ".jp2", ".png", ".jpg", ".asc", ".vrt"], _WORLD_FILES),
    **dict.fromkeys([".bil", ".bsq", ".bip", ".flt", ".img", ".dat"], _HEADERS),
    **dict.fromkeys([".bin", ".raw", ".envi"], _HEADERS),
}
_VRT_SOURCES = {"SourceFilename", "SourceDataset", "SrcDataSource"}


def is_parquet(path: str) -> bool:
    return Path(path).suffix.lower() in _PARQUET


def is_vector(path: str) -> bool:
    if path.lower().endswith(".vrt") and Path(path).is_file():
        return b"<OGRVRTDataSource" in Path(path).read_bytes()
    return Path(path.lower().removesuffix(".gz")).suffix in _VECTOR


def is_csv(path: str) -> bool:
    """A `.txt` may be a raster too, so it counts only where vectors are asked for."""
    return Path(path).suffix.lower() in {*_CSV, ".txt"}


def is_table(path: str) -> bool:
    return Path(path).suffix.lower() in _TABLE


def is_hdf(path: str) -> bool:
    return Path(path).suffix.lower() == ".hdf"


def is_pbf(path: str) -> bool:
    return Path(path).suffix.lower() == ".pbf"


def without_sidecars(names: list[str]) -> list[str]:
    sidecars = {each.lower() for name in names for each in _sidecar_names(Path(name))}
    return [name for name in names if name.lower() not in sidecars]


def _sidecar_names(path: Path) -> list[str]:
    """Of the files that change how this one reads, such as a shapefile's table."""
    endings = _SIDECARS.get(path.suffix.lower(), "").split()
    spellings = [*endings, *map(str.upper, endings)]
    return [start + ending for ending in spellings for start in (path.stem, path.name)]


def _sidecars(path: Path) -> list[Path]:
    found = (file for file in map(path.with_name, _sidecar_names(path)) if file.is_file())
    # Opening a database leaves an empty journal, and some file systems ignore case.
    return list({file.name.lower(): file for file in found if file.stat().st_size}.values())


def check_exist(paths: Iterable[str]) -> None:
    for path in paths:
        if not Path(path).exists():
            raise InputError(f"{path} does not exist. Paths are relative to the config file.")
        if not os.access(path, os.R_OK):
            raise InputError(f"You may not read {path}. Check its permissions.")


def files_behind(named: str | Path) -> list[Path]:
    """The file, its sidecars, the files within a folder, and the sources of a VRT."""
    files, pending = {}, [Path(named)]
    while pending:
        path = pending.pop(0)
        if path.resolve() not in files:
            files[path.resolve()] = path
            pending += sorted(path.iterdir()) if path.is_dir() else _sidecars(path)
            pending += _sources(path) if path.suffix.lower() in (".vrt", ".ovf") else []
    return [path for path in files.values() if not path.is_dir()]


def _sources(vrt: Path) -> list[Path]:
    try:
        elements = list(ElementTree.parse(vrt).iter())
    except (OSError, ElementTree.ParseError):
        # The step that reads it will say what is wrong.
        return []
    names = [each.text.strip() for each in elements if each.tag in _VRT_SOURCES and each.text]
    return [file for name in names for file in _named_in(name, vrt.parent)]


def _named_in(name: str, folder: Path) -> list[Path]:
    """GDAL also names parts of files, as in `NETCDF:"a.nc":heat` or `/vsizip/a.zip/b.tif`."""
    parts = [name, *re.split(r'[:"{}?]|^/vsi\w+/', name)]
    paths = [start / part for part in parts if part for start in (folder, Path())]
    archives = [parent for path in paths for parent in path.parents if parent.is_file()]
    return [path for path in paths if path.is_file() or (path.is_dir() and path.suffix)] + archives
