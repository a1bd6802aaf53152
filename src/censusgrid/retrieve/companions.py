"""All the files whose content decides what a named file reads as."""

import re
from pathlib import Path
from xml.etree import ElementTree

# Each takes the place of the file's suffix, or follows it.
_WORLD_FILES = ".tfw .tifw .tiffw .wld .pgw .jgw .j2w .blw .prj .aux .aux.xml .msk .ovr"
_BY_SUFFIX = {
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
    **dict.fromkeys([".bil", ".bsq", ".bip", ".flt", ".img", ".dat"], f".hdr .ige {_WORLD_FILES}"),
}
_VRT_SOURCES = {"SourceFilename", "SourceDataset", "SrcDataSource"}


def companions(path: Path) -> list[Path]:
    """The files beside this one that change how it reads, such as a shapefile's table."""
    endings = _BY_SUFFIX.get(path.suffix.lower(), "").split()
    names = [start + each for start in (path.stem, path.name) for each in endings]
    names += [start + each.upper() for start in (path.stem, path.name) for each in endings]
    found = (file for file in map(path.with_name, names) if file.is_file())
    # Opening a database leaves an empty journal, and some file systems ignore case.
    return list({file.name.lower(): file for file in found if file.stat().st_size}.values())


def files_behind(named: str | Path) -> list[Path]:
    """The file, its companions, the files within a folder, and the sources of a VRT."""
    files, pending = {}, [Path(named)]
    while pending:
        path = pending.pop(0)
        if path.resolve() not in files:
            files[path.resolve()] = path
            pending += sorted(path.iterdir()) if path.is_dir() else companions(path)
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
