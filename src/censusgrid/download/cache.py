"""The folder of downloads that studies share, a mirror of the web, and where each file came from.

An entry is whole or absent.
"""

import csv
import fcntl
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

from platformdirs import user_cache_path

from censusgrid.config.downloads import digest, file_name, public
from censusgrid.core.files import DRAFT_PREFIX, put_in_place
from censusgrid.download.web import FetchError, Link, Version, get_json
from censusgrid.errors import InputError, lacks_space

T = TypeVar("T")
# The second is that of the first release, which kept whatever a server sent.
_RECORDS = ".entry.json", ".record.json"
_MISREAD = LookupError, TypeError, ValueError, AttributeError
_FILE = ".provenance.json"
_COLUMNS = ["source", "url", "sha256", "bytes", "date", "window", "licence", "note"]


class NotCachedError(Exception):
    """The network would be needed, and is not allowed."""


@dataclass(frozen=True)
class Record:
    """Where a file came from."""

    url: str
    sha256: str
    bytes: int
    date: str
    window: bool = False
    """Whether the file, and so its checksum, is only the study's part of what is at `url`."""
    version: Version | None = None
    """None for a file that nothing has opened or checked."""

    @classmethod
    def of(cls, path: Path, url: str, version: Version, window: bool = False) -> Self:
        date = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(public(url), checksum(path), path.stat().st_size, date, window, version)


@dataclass(frozen=True)
class Entry:
    key: str
    path: Path
    record: Record


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def intact(entry: Entry) -> bool:
    return checksum(entry.path) == entry.record.sha256


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A draft that takes the place of `folder` once the block has succeeded."""
    prefix = f"{DRAFT_PREFIX}{folder.name}.draft-"
    for abandoned in folder.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft, replaced = (folder.with_name(f"{prefix}{os.getpid()}{end}") for end in ("", "-old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        with suppress(FileNotFoundError):
            folder.rename(replaced)
        put_in_place(draft, folder)
    finally:
        for leftover in (draft, replaced):
            shutil.rmtree(leftover, ignore_errors=True)


@dataclass(frozen=True)
class Cache:
    folder: Path
    mirror: Path | None = None
    online: bool = True
    refresh: bool = False
    """Whether to fetch anew all that no checksum pins."""
    unreachable: set[str] = field(default_factory=set, compare=False)
    """The servers that did not answer when asked about changes, and are not waited for again."""

    @classmethod
    def from_environment(cls, online: bool = True) -> Self:
        folder = os.environ.get("CENSUSGRID_CACHE") or user_cache_path("censusgrid")
        text = os.environ.get("CENSUSGRID_MIRROR")
        mirror = Path(text).expanduser() if text else None
        if mirror and not mirror.is_dir():
            raise InputError(f"CENSUSGRID_MIRROR is {mirror.absolute()}, which is no folder.")
        refresh = os.environ.get("CENSUSGRID_REFRESH", "") not in ("", "0")
        return cls(Path(folder).expanduser(), mirror, online, refresh)

    def find(self, key: str, usable: Callable[[Entry], bool] = bool) -> Entry | None:
        """A mirror may be a copy of a cache. An entry that cannot be read is not there."""
        for root, kept_as in product(filter(None, [self.mirror, self.folder]), _RECORDS):
            with suppress(OSError, *_MISREAD):
                name, record = json.loads((root / key / kept_as).read_bytes())
                version = record.get("version") and Version(**record["version"])
                entry = Entry(key, root / key / name, Record(**record | {"version": version}))
                if entry.path.stat().st_size == entry.record.bytes and usable(entry):
                    return entry
        return None

    def mirrors(self, entry: Entry) -> bool:
        """What comes from the mirror is never checked against the web."""
        return entry.path.parent != self.folder / entry.key

    def get(
        self,
        key: str,
        name: str,
        make: Callable[[Path], Record],
        usable: Callable[[Entry], bool] = intact,
        outdated: Callable[[Record], bool] = lambda _: False,
    ) -> Entry:
        """Of several jobs that want one entry, the first makes it and the others wait."""
        kept = self.find(key, usable)
        if kept and (self.mirrors(kept) or not self.online or not outdated(kept.record)):
            return kept
        if not self.online:
            raise NotCachedError
        with self._writing(key):
            if (entry := self.find(key, usable)) and entry != kept:
                return entry
            with building(self.folder / key) as draft:
                record = make(draft / name)
                (draft / _RECORDS[0]).write_text(json.dumps([name, asdict(record)]), "utf-8")
        return Entry(key, self.folder / key / name, record)

    def discard(self, entry: Entry) -> None:
        if not self.mirrors(entry):
            shutil.rmtree(entry.path.parent, ignore_errors=True)

    def answer(
        self,
        url: str,
        read: Callable[[Any], T],
        ask: Callable[[], Any] | None = None,
        question: object = "",
    ) -> T:
        """What `read` makes of a service's listing. Only a listing that it accepts is kept."""
        readings = []

        def usable(entry: Entry) -> bool:
            with suppress(FetchError):
                readings.append(read(json.loads(entry.path.read_bytes())))
                return True
            return False

        def make(path: Path) -> Record:
            try:
                readings.append(read(listed := ask() if ask else get_json(Link(url))))
            except _MISREAD as error:
                raise FetchError(f"{public(url)} gave no usable listing: {error!r}.") from None
            path.write_text(json.dumps(listed), encoding="utf-8")
            return Record.of(path, url, Version())

        key = f"listings/{digest(url, question)}"
        self.get(key, "listing.json", make, usable, lambda _: self.refresh)
        return readings[-1]

    @contextmanager
    def _writing(self, key: str) -> Iterator[None]:
        path = self.folder / "locks" / Path(key).name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as lock:
                # Some clusters' file systems have no locks, but drafts are each process's own.
                with suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            if lacks_space(error) or not error.filename:
                raise
            raise InputError(
                f"Cannot write to the cache {self.folder}: {error.strerror}. "
                "Set CENSUSGRID_CACHE to another folder."
            ) from None


def find_in_mirror(mirror: Path, url: str, sha256: str | None) -> Entry | None:
    """By checksum, whatever the file is called. `index.csv` supplies one that is not given."""
    index = _index(mirror / "index.csv")
    sha256 = sha256 or next((row["sha256"] for row in index if row["url"] == url), None)
    if sha256 is None:
        return None
    candidates = [mirror / row["file"] for row in index if row["sha256"] == sha256]
    if not index:
        candidates = sorted(mirror.rglob("*"), key=lambda path: path.name != file_name(url))
    for path in filter(Path.is_file, candidates):
        if checksum(path) == sha256:
            return Entry("", path, Record.of(path, url, Version()))
    return None


def _index(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if not {"file", "sha256", "url"} <= set(rows.fieldnames or []):
            raise InputError(f"{path} needs the columns file, sha256 and url.")
        return list(rows)


def row_of(entry: Entry) -> dict[str, Any]:
    """The date stays in the cache, so that the same download always gives the same bytes."""
    facts = {name: getattr(entry.record, name) for name in ("url", "sha256", "bytes", "window")}
    return facts | {"key": entry.key}


def write_provenance(folder: Path, rows: list[dict[str, Any]], notes: Iterable[str] = ()) -> None:
    text = json.dumps([*rows, *({"note": note} for note in notes)])
    (folder / _FILE).write_text(text, encoding="utf-8")


def notes_on(folder: str | Path) -> list[str]:
    return [row["note"] for row in rows_of(folder) if "note" in row]


def records_of(folder: str | Path) -> list[dict[str, Any]]:
    """The files that were read, which leaves out tiles that were absent or missed the study."""
    return [row for row in rows_of(folder) if row.get("bytes")]


def rows_of(folder: str | Path) -> list[dict[str, Any]]:
    return list(json.loads(Path(folder, _FILE).read_bytes()))


def tabulate(
    folders: Iterable[str | Path], licences: Iterable[str | None]
) -> Iterator[Sequence[object]]:
    cache = Cache.from_environment(online=False)
    yield _COLUMNS
    for folder, licence in zip(map(Path, folders), licences, strict=True):
        for row in [*records_of(folder), *({"note": note} for note in notes_on(folder))]:
            row |= {"source": folder.name, "licence": licence}
            if "key" in row and (entry := cache.find(row["key"])):
                row["date"] = entry.record.date
            yield [row.get(name) for name in _COLUMNS]
