"""What a file's name says about it. The Snakefile imports this, so it stays light."""

from collections.abc import Iterable
from pathlib import Path

from censusgrid.errors import InputError

_PARQUET = {".parquet", ".geoparquet", ".pq"}
_CSV = {".csv", ".tsv", ".psv"}
_TABLE = _CSV | {".xlsx", ".ods"}
_VECTOR = _PARQUET | _TABLE | {".shp", ".shz", ".gpkg", ".sqlite", ".gdb", ".fgb", ".pbf", ".osm"}
_VECTOR |= {".geojson", ".json", ".geojsonl", ".geojsons", ".jsonl", ".ndjson", ".topojson"}
_VECTOR |= {".gml", ".kml", ".kmz", ".gpx", ".jml", ".tab", ".mif", ".dxf", ".dgn", ".gmt", ".zip"}
_SIDECARS = {
    ".shp": [".shx", ".dbf", ".prj", ".cpg"],
    ".tif": [".tfw", ".tif.aux.xml", ".tif.msk"],
    ".asc": [".prj"],
    ".csv": [".prj"],
    ".gml": [".xsd", ".gfs"],
    ".mif": [".mid"],
    ".tab": [".dat", ".map", ".id"],
}


def is_parquet(path: str) -> bool:
    return Path(path).suffix.lower() in _PARQUET


def is_vector(path: str) -> bool:
    return Path(path.lower().removesuffix(".gz")).suffix in _VECTOR


def is_csv(path: str) -> bool:
    return Path(path).suffix.lower() in _CSV


def is_table(path: str) -> bool:
    return Path(path).suffix.lower() in _TABLE


def is_hdf(path: str) -> bool:
    return Path(path).suffix.lower() == ".hdf"


def is_pbf(path: str) -> bool:
    return Path(path).suffix.lower() == ".pbf"


def without_sidecars(names: list[str]) -> list[str]:
    sidecars = {
        Path(name.lower()).stem + suffix
        for name in names
        for suffix in _SIDECARS.get(Path(name).suffix.lower(), [])
    }
    return [name for name in names if name.lower() not in sidecars]


def with_sidecars(paths: Iterable[str]) -> list[str]:
    """The files, and those beside them that change how they read."""
    files = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Paths are relative to the config file.")
        suffixes = _SIDECARS.get(path.suffix.lower(), [])
        spelled = [suffix.upper() if path.suffix.isupper() else suffix for suffix in suffixes]
        files += sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        files += filter(Path.exists, map(path.with_suffix, spelled))
    return list(dict.fromkeys(map(str, files)))
