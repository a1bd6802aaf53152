"""Digests that make Snakemake rerun a rule when its code or its raw files change."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

import censusgrid
from censusgrid.workflow.paths import shipped

_SOURCE = Path(censusgrid.__file__).parent.parent
# Parsing every module would add a tenth to the start-up, and the package imports in one style.
_IMPORT = re.compile(r"^ *from (censusgrid[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_NUMERICAL = (
    "exactextract geopandas numba numpy pandas pyogrio pyproj rasterio scikit-learn scipy shapely"
)
# These count only for the code that imports them. Each is listed with its distributions.
_SPECIAL = {
    "import xgboost": ["xgboost", "xgboost-cpu"],
    "from cubist import": ["cubist"],
    "from matplotlib import": ["matplotlib"],
}


@cache
def code_digest(script: str, *modules: str) -> str:
    """Of the script, its imports, the `modules` it loads by name, and the libraries' versions."""
    digest = hashlib.sha256(_versions().encode())
    for text in sorted(_text(path) for path in code_files(script, *modules)):
        digest.update((text + _special_versions(text)).encode())
    return digest.hexdigest()[:16]


def code_files(script: str, *modules: str) -> set[Path]:
    files = set()
    pending = [shipped("scripts") / f"{script}.py", *filter(None, map(_file_of, modules))]
    while pending:
        if (path := pending.pop()) not in files:
            files.add(path)
            pending += _imported_by(path)
    return files


def assets_digest(package: str) -> str:
    """Of the templates, scripts and styles that a subpackage fills in."""
    files = sorted((_SOURCE / "censusgrid" / package / "assets").glob("[!.]*"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


def file_stamps(paths: Iterable[str]) -> list[str]:
    """Snakemake notices only newer files, but an unpacked or restored one is often older."""
    return [f"{each.st_size}:{each.st_mtime_ns}" for each in (Path(path).stat() for path in paths)]


@cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _imported_by(path: Path) -> list[Path]:
    modules = []
    for package, names in _IMPORT.findall(_text(path)):
        modules += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return list(filter(None, map(_file_of, modules)))


@cache
def _file_of(module: str) -> Path | None:
    path = _SOURCE.joinpath(*module.split(".")).with_suffix(".py")
    return path if path.is_file() else None


@cache
def _special_versions(text: str) -> str:
    names = [name for statement, each in _SPECIAL.items() if statement in text for name in each]
    return " ".join(each.version for name in names for each in metadata.distributions(name=name))


@cache
def _versions() -> str:
    return " ".join(map(metadata.version, _NUMERICAL.split()))
