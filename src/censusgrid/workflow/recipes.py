"""A digest of how a step works: its settings, its code and the versions of the libraries."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from censusgrid import layout
from censusgrid.config.fields import Section, download_key
from censusgrid.steps.graph import Built, Needs, Output, OwnFile, Step, substituted

_SOURCE = Path(layout.__file__).parent.parent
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
    "from pykrige": ["pykrige"],
}


def recipe(step: Step, needs: Needs, modules: Iterable[str]) -> str:
    """No folder's name enters it, so that a study can move."""
    functions, numbers = {type(step).run}, dict[str, int]()

    def named(path: str) -> list[str]:
        """The number tells apart files of one name, as in `2010/units.shp` and `2020/units.shp`."""
        number = numbers.setdefault(path, len(numbers))
        return [path if download_key(path) else f"{number} {Path(path).name}"]

    def described(need: object) -> object:
        if isinstance(need, Section):
            return need.with_files(named).model_dump_json()
        if isinstance(need, OwnFile):
            return named(need.path)
        return need.path if isinstance(need, Output) else need

    def built(need: Built, arguments: list[Any]) -> list[Any]:
        functions.add(need.build)
        return [need.build.__name__, *arguments]

    settings = repr(substituted(needs, described, built))
    code = _code_digest(frozenset(filter(inspect.isfunction, functions)), frozenset(modules))
    return hashlib.sha256(f"{settings} {code}".encode(errors="surrogateescape")).hexdigest()


@cache
def _code_digest(functions: frozenset[Callable[..., Any]], modules: frozenset[str]) -> str:
    parts = sorted(map(_file_digest, code_files(functions, modules)))
    return hashlib.sha256(" ".join([_versions(), *parts]).encode()).hexdigest()


def code_files(functions: Iterable[Callable[..., Any]], modules: Iterable[str]) -> set[Path]:
    """Those of the functions, of all that they import, and the templates beside that code."""
    files, pending = set(), list(filter(None, map(_file_of, modules)))
    for function in functions:
        pending += _imports(inspect.getsource(function))
    while pending:
        if (path := pending.pop()) not in files:
            files.add(path)
            pending += _imports(_text(path))
    assets = {file for folder in {path.parent for path in files} for file in _assets(folder)}
    return files | assets | {Path(inspect.getfile(function)) for function in functions}


@cache
def _assets(folder: Path) -> list[Path]:
    return [*folder.glob("assets/[!.]*"), *folder.glob("*.ini")]


@cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _imports(code: str) -> list[Path]:
    modules = []
    for package, names in _IMPORT.findall(code):
        modules += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return list(filter(None, map(_file_of, modules)))


@cache
def _file_of(module: str) -> Path | None:
    """The top package has none, since it only names the others."""
    path = _SOURCE.joinpath(*module.split("."))
    files = [path.with_suffix(".py"), path / "__init__.py"] if "." in module else []
    return next(filter(Path.is_file, files), None)


@cache
def _file_digest(path: Path) -> str:
    text = _text(path)
    names = [name for statement, each in _SPECIAL.items() if statement in text for name in each]
    versions = [each.version for name in names for each in metadata.distributions(name=name)]
    return hashlib.sha256(" ".join([text, *versions]).encode()).hexdigest()


@cache
def _versions() -> str:
    return " ".join(map(metadata.version, _NUMERICAL.split()))
