"""A study as others may see it: every setting spelled out, and no local path or private URL.

A secret can stand in any part of a URL, so none is looked for. A URL of the user's own is
withheld whole, with its file's name, unless `publication.public_urls` names its input.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from censusgrid.config.downloads import (
    WITHHELD,
    Download,
    Downloadable,
    file_name,
    public,
    uses_server,
)
from censusgrid.config.fields import Section, download_key

if TYPE_CHECKING:
    from censusgrid.config.catalogue import Catalogue, Extract
    from censusgrid.config.study import Study

CATALOGUE = "catalogue"

# Only these suffixes are kept of a withheld name, since they tell how to read the file.
_FORMAT = re.compile(
    r"(?i)(\.(tiff?|tfw|aux|xml|msk|vrt|nc4?|hdf|h5|asc|img|jp2|[ct]sv|txt|xls[xmb]?|ods|shp|shx"
    r"|dbf|prj|cpg|gpkg|(geo)?json[ls]?|fgb|gml|km[lz]|(geo)?parquet|pq|osm|pbf|zip|tar|t?gz|bz2"
    r"|xz))*$"
)
_URL_KEYS = {"url", "token", "servers"}
# These are spelled out where they are used, and could name local files or URLs.
_EXPANDED_FROM_CATALOGUE = {"preset", "sets", "shared"}


class Use(NamedTuple):
    """One file, as one section of the config reads it."""

    key: str
    path: str
    name: str
    """What the portable config calls it."""
    source: str | None
    licence: str | None
    urls: list[str] | None
    """What the portable config says of each file of a download, or one text for all.

    None for a product of the catalogue, whose own URLs are public.
    """


@dataclass(frozen=True)
class Portable:
    study: "Study"

    def settings(self) -> dict[str, Any]:
        """They make the same grids from the folder of the original config."""
        changes = self._catalogue(self.study.catalogue)
        for name, url in dict(changes.get("servers", {})).items():
            # One that only a preset or a set used would be refused as a typo.
            is_used = name in self._shipped.servers or uses_server(changes, name)
            if url != WITHHELD and not is_used:
                del changes["servers"][name]
        return self._plain(self.study) | {CATALOGUE: changes}

    def uses(self) -> list[Use]:
        urls = {key: self._urls_of(self.study.download(key)) for key in self.study.download_keys()}
        return [
            Use(
                key,
                path,
                self._name(path),
                getattr(section, "source", None),
                section.licence,
                urls.get(download_key(path) or ""),
            )
            for key, section in readers(self.study)
            for path in section.paths()
        ]

    def private_words(self) -> dict[str, str]:
        """Patterns of what a note could quote of a private URL, each with what stands for it."""
        private = {url: text for url, text in self._urls.items() if text.startswith(WITHHELD)}
        words: dict[str, str] = {}
        for url, text in private.items():
            name, other = file_name(url), file_name(text)
            words |= {url: text, public(url): text, name: other}
            words[name.removesuffix(".gz")] = other.removesuffix(".gz")
        for key in self.study.download_keys():
            download = self.study.download(key)
            if isinstance(download, Download) and private.keys() & download.urls:
                words[key] = "withheld"
        patterns = {re.escape(word): text for word, text in words.items()}
        for key, url in self._catalogue_urls:
            if key != "servers":
                name = urlsplit(url).path.rpartition("/")[2]
                patterns[r"[\w-]+".join(map(re.escape, re.split(r"\{.*?\}", name)))] = "withheld"
            if not url.startswith("{"):
                patterns[re.escape(public(url).partition("{")[0]) + r'[^\s",]*'] = WITHHELD
        return {pattern: text for pattern, text in patterns.items() if pattern}

    @cached_property
    def _urls(self) -> dict[str, str]:
        """What stands for each URL of the config."""
        by_input = {key: each.in_any_year("url") for key, each in readers(self.study) if each.url}
        allowed = (by_input.get(key, []) for key in self.study.publication.public_urls)
        stated = {url: _without_login(url) for lists in allowed for each in lists for url in each}
        numbers = count(1)
        for urls in (each for lists in by_input.values() for each in lists):
            # The files keep their order by name, and a shapefile's parts their common stem.
            stems: dict[str, int] = defaultdict(lambda: next(numbers))
            for url in sorted(set(urls) - set(stated), key=file_name):
                stem = _FORMAT.sub("", name := file_name(url))
                stated[url] = f"{WITHHELD}/withheld-{stems[stem]:03}{name.removeprefix(stem)}"
        return stated

    def _urls_of(self, download: "Download | Extract") -> list[str] | None:
        if isinstance(download, Download):
            return [self._urls[url] for url in download.urls]
        if not self._catalogue_urls:
            return None
        shipped = self._shipped.products.get(download.name)
        route = shipped and shipped.route and shipped.route.at(download.year or 0)
        return None if route == download.route else [WITHHELD]

    @cached_property
    def _shipped(self) -> "Catalogue":
        # Most studies do without it, and it is slow to import.
        from censusgrid.config.catalogue import load_catalogue

        return load_catalogue({})

    @cached_property
    def _catalogue_urls(self) -> list[tuple[str, str]]:
        """The private ones, each with its key."""
        is_public = CATALOGUE in self.study.publication.public_urls
        return [] if is_public else list(_urls_in(self.study.catalogue))

    def _catalogue(self, changes: Any, key: str = "") -> Any:
        if isinstance(changes, dict):
            return {
                name: self._catalogue(each, key if key in _URL_KEYS else name)
                for name, each in changes.items()
                if name not in _EXPANDED_FROM_CATALOGUE or key in ("servers", "products")
            }
        if key in _URL_KEYS and isinstance(changes, str):
            return WITHHELD if self._catalogue_urls else _without_login(changes)
        # A number remembers how it was typed, which no YAML writer knows of.
        return json.loads(json.dumps(changes))

    @cached_property
    def _folders(self) -> dict[Path, str]:
        """An absolute path would tell of the machine, so a number stands for its folder."""
        named = self.study.relative_folders()
        used = (Path(path).parent for path in self.study.files() if not download_key(path))
        others = (folder for folder in dict.fromkeys(used) if folder not in named)
        # A config that came from a bundle has such folders already.
        free = (name for number in count(1) if (name := f"inputs/{number}") not in named.values())
        return named | dict(zip(others, free, strict=False))

    def _name(self, path: str) -> str:
        if download_key(path):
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
            return self._urls[value]
        return value.pattern if isinstance(value, re.Pattern) else value


def _stated(section: Section) -> dict[str, Any]:
    """A null stays only where it overrides something."""
    keys = {k: value for k, value in section if value is not None or k in section.model_fields_set}
    if isinstance(section, Downloadable) and any(map(download_key, section.paths())):
        del keys[section.files_key]
    return keys


def readers(value: Any, *keys: str) -> Iterator[tuple[str, Downloadable]]:
    """The sections that read files, each with its place in the config."""
    if isinstance(value, Downloadable):
        yield ".".join(keys), value
    if isinstance(value, list):
        value = {getattr(each, "name", index): each for index, each in enumerate(value)}
    if isinstance(value, Section | dict):
        for name, each in dict(value).items():
            yield from readers(each, *keys, str(name))


def _without_login(url: str) -> str:
    return url.replace(netloc := urlsplit(url).netloc, netloc.rpartition("@")[2], 1)


def _urls_in(changes: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(changes, dict):
        for name, each in changes.items():
            yield from _urls_in(each, key if key in _URL_KEYS else name)
    elif key in _URL_KEYS and isinstance(changes, str):
        yield key, changes
