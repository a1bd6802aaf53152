"""A study as others may see it: every setting spelled out, and no local path or secret."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from censusgrid.config.downloads import Downloadable, public
from censusgrid.config.fields import Section, order_of
from censusgrid.config.study import Study

_ADDRESS = re.compile(r"https?://|\{\w+\}/")
# These are spelled out in the sections that use them, and could name local files.
_EXPANDED_FROM_CATALOGUE = {"preset", "sets"}


class Use(NamedTuple):
    """One file, as one section of the config reads it."""

    key: str
    path: str
    name: str
    """What the portable config calls it."""
    source: str | None
    licence: str | None


@dataclass(frozen=True)
class Portable:
    study: Study

    def settings(self) -> dict[str, Any]:
        """They make the same grids from the folder of the original config."""
        return self._plain(self.study) | {"catalogue": _without_secrets(self.study.catalogue)}

    def uses(self) -> list[Use]:
        return [
            Use(key, path, self._name(path), getattr(section, "source", None), section.licence)
            for key, section in _readers(self.study, [])
            for path in _own_files(section)
        ]

    @cached_property
    def _folders(self) -> dict[Path, str]:
        """An absolute path would tell of the machine, so a number stands for its folder."""
        named = self.study.relative_folders()
        used = (Path(path).parent for path in self.study.files() if not order_of(path))
        others = (folder for folder in dict.fromkeys(used) if folder not in named)
        # A config that came from a bundle has such folders already.
        free = (name for number in count(1) if (name := f"inputs/{number}") not in named.values())
        return named | dict(zip(others, free, strict=False))

    def _name(self, path: str) -> str:
        if order_of(path):
            return path
        return str(PurePosixPath(self._folders[Path(path).parent], Path(path).name))

    def _plain(self, value: Any, key: str = "") -> Any:
        if isinstance(value, Section):
            return {name: self._plain(each, name) for name, each in _stated(value).items()}
        if isinstance(value, dict):
            return {
                name: self._plain(each, key if isinstance(name, int) else "")
                for name, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._plain(each, key) for each in value]
        if value and key in ("path", "boundaries"):
            return self._name(value)
        if value and key == "url":
            return public(value)
        return value.pattern if isinstance(value, re.Pattern) else value


def _stated(section: Section) -> dict[str, Any]:
    """A null stays only where it overrides something."""
    keys = {
        name: value
        for name, value in section
        if value is not None or name in section.model_fields_set
    }
    if isinstance(section, Downloadable) and any(map(order_of, _listed(section))):
        del keys[section.files_key]
    return keys


def _listed(section: Downloadable) -> list[str]:
    files = getattr(section, section.files_key) or []
    return [path for each in files.values() for path in each] if isinstance(files, dict) else files


def _readers(value: Any, keys: list[str]) -> Iterator[tuple[str, Downloadable]]:
    if isinstance(value, Downloadable):
        yield ".".join(keys), value
    if isinstance(value, list):
        value = {getattr(each, "name", index): each for index, each in enumerate(value)}
    if isinstance(value, Section | dict):
        for name, each in dict(value).items():
            yield from _readers(each, [*keys, str(name)])


def _own_files(section: Downloadable) -> list[str]:
    """With its quality flags, but not the files of the sections within it."""
    within = {path for _, part in _readers(dict(section), []) for path in part.files()}
    listed = set(_listed(section))
    return [path for path in section.files() if path in listed or path not in within]


def _without_secrets(changes: Any) -> Any:
    if isinstance(changes, dict):
        kept = (key for key in changes if key not in _EXPANDED_FROM_CATALOGUE)
        return {key: _without_secrets(changes[key]) for key in kept}
    if isinstance(changes, str) and _ADDRESS.match(changes):
        return public(changes)
    # A number remembers how it was typed, which no YAML writer knows of.
    return json.loads(json.dumps(changes))
