"""What all sections of the config share: keys by year, paths, and the types of their fields."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    ValidationInfo,
)

from censusgrid.errors import listing

T = TypeVar("T")

_FILE_KEYS = "path", "boundaries"
FETCHED = "fetched://"
"""Starts the path of a file that a rule will download: `fetched://KEY/PATTERN`."""


class Section(BaseModel):
    """A part of the config. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def by_year(self, key: str) -> dict[int, Any]:
        """What a key holds for each year. Empty if it has one value for all."""
        value = getattr(self, key)
        is_dated = isinstance(value, dict) and all(isinstance(year, int) for year in value)
        return value if is_dated else {}

    def in_any_year(self, key: str) -> list[Any]:
        return list(self.by_year(key).values()) or [getattr(self, key)]

    def own_dates(self) -> set[int]:
        return {year for key, _ in self for year in self.by_year(key)}

    def dates(self) -> set[int]:
        """The years that keys name, here and in the sections within."""
        return self.own_dates().union(*(part.dates() for part in self.parts()))

    def at(self, year: int) -> Self:
        """This section with each mapping from years replaced by its entry nearest to `year`."""
        dated = {key: by_year for key, _ in self if (by_year := self.by_year(key))}
        chosen = {key: each[nearest_year(set(each), year)] for key, each in dated.items()}
        return self._with_parts(lambda part: part.at(year), chosen)

    def parts(self) -> list["Section"]:
        """The sections directly within."""
        lists = (each.values() if isinstance(each, dict) else _as_list(each) for _, each in self)
        return [item for each in lists for item in each if isinstance(item, Section)]

    def _with_parts(self, change: Callable[["Section"], "Section"], keys: dict[str, Any]) -> Self:
        def changed(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: changed(each) for name, each in value.items()}
            if isinstance(value, list):
                return list(map(changed, value))
            return change(value) if isinstance(value, Section) else value

        stated = {key: changed(value) for key, value in self if key in self.model_fields_set}
        return self.model_copy(update=stated | keys)

    def paths(self) -> list[str]:
        """Its own, for any year."""
        lists = (each for key, _ in self if key in _FILE_KEYS for each in self.in_any_year(key))
        return [path for each in lists for path in each or []]

    def files(self) -> list[str]:
        """The files that this section and those within it name, for any year."""
        within = [path for part in self.parts() for path in part.files()]
        return list(dict.fromkeys(self.paths() + within))

    def own_files(self) -> list[str]:
        """Those that are not downloaded."""
        return [path for path in self.files() if not download_key(path)]

    def download_keys(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(download_key, self.files()))))

    def with_files(self, change: Callable[[str], list[str]]) -> Self:
        """With other paths in the place of each, here and in the sections within."""

        def changed(paths: Any) -> Any:
            if isinstance(paths, dict):
                return {year: changed(each) for year, each in paths.items()}
            return [new for path in paths for new in change(path)]

        own = {key: changed(value) for key, value in self if key in _FILE_KEYS and value}
        return self._with_parts(lambda part: part.with_files(change), own)

    def located(self, folders: Mapping[str, Path]) -> Self:
        """With the downloaded files, given the folder of each download."""

        def found(path: str) -> list[str]:
            if (key := download_key(path)) is None:
                return [path]
            pattern = path.removeprefix(f"{FETCHED}{key}/")
            return [str(folders[key] / match) for match in _matches(pattern, folders[key])]

        return self.with_files(found) if folders else self


def nearest_year(years: set[int], year: int) -> int:
    """Ties go to the earlier year."""
    return min(sorted(years), key=lambda candidate: abs(candidate - year))


def download_key(path: str) -> str | None:
    """The key of the download that supplies this path, unless the user does."""
    return path.removeprefix(FETCHED).partition("/")[0] if path.startswith(FETCHED) else None


def no_such(kind: str, name: str, known: Collection[str]) -> str:
    """What to say of a name that is not among the choices."""
    guess = "".join(f" (did you mean '{each}'?)" for each in get_close_matches(name, known, n=1))
    return f"no {kind} '{name}'{guess}; there are {listing(known, 40) or 'none'}"


def check_among(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {no_such(kind, name, known)}")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _matches(pattern: str, folder: Path) -> list[str]:
    """The pattern itself if it names a file, or none at all."""
    is_glob = not (folder / pattern).exists()
    matches = glob.glob(pattern, root_dir=folder, recursive=True) if is_glob else []  # noqa: PTH207
    return sorted(matches) or [pattern]


def _anchor(patterns: list[str], info: ValidationInfo) -> list[str]:
    """Paths relative to the config's folder, with globs expanded."""
    context = info.context or {}
    folder = context.get("folder", Path())
    paths = []
    for pattern in patterns:
        if download_key(pattern):
            paths.append(pattern)
            continue
        for match in _matches(str(Path(pattern).expanduser()), folder):
            paths.append(os.path.abspath(folder / match))  # noqa: PTH100
            relative = os.path.relpath(Path(paths[-1]).parent, folder)
            if not (Path(match).is_absolute() and os.pardir in Path(relative).parts):
                context.setdefault("relative_folders", {})[Path(paths[-1]).parent] = relative
    return list(dict.fromkeys(paths))


def _regular_expression(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


def distinct(names: list[T]) -> list[T]:
    if len(set(names)) < len(names):
        raise ValueError("one is listed twice")
    return names


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is not a text encoding such as cp1252 or gb18030") from None
    return name


OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]

# A config may give such a key by year, but all code outside this package gets one year's section,
# so its type is the one value. The years are read with `Section.by_year`.
if TYPE_CHECKING:
    Yearly = Annotated[T, "by year"]
else:
    Yearly = Annotated[
        Annotated[T, Tag("(one)")] | Annotated[dict[int, T], Field(min_length=1), Tag("(by year)")],
        Discriminator(lambda value: "(by year)" if isinstance(value, dict) else "(one)"),
    ]

_Path = Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]
Files = Annotated[OneOrMore[_Path], AfterValidator(_anchor)]

# Names become file names, so they hold nothing that a path or a shell would interpret.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$", max_length=60)]

RegularExpression = Annotated[str, AfterValidator(_regular_expression)]

Encoding = Annotated[str, AfterValidator(_known_encoding)]

_Cell = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]
Where = dict[str, OneOrMore[_Cell]]
