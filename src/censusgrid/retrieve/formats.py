"""What a file's name says about it. The Snakefile imports this, so it stays light."""

from collections.abc import Iterable
from pathlib import Path

from censusgrid.errors import InputError

_PARQUET = {".parquet", ".geoparquet", ".pq"}
_VECTOR = _PARQUET | {".shp", ".gpkg", ".geojson", ".json", ".fgb", ".gml", ".kml", ".zip"}
_VECTOR |= {".pbf"}
_SIDECARS = {
    ".shp": [".shx", ".dbf", ".prj", ".cpg"],
    ".tif": [".tfw", ".tif.aux.xml", ".tif.msk"],
    ".asc": [".prj"],
}


def is_parquet(path: str) -> bool:
    return Path(path).suffix.lower() in _PARQUET


def is_vector(path: str) -> bool:
    return Path(path).suffix.lower() in _VECTOR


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
        files += [path, *filter(Path.exists, map(path.with_suffix, spelled))]
    return list(dict.fromkeys(map(str, files)))
