"""The folder of downloads that studies share. An entry is whole or absent, and never changes."""

import fcntl
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

from censusgrid.config.downloads import digest, public
from censusgrid.core.files import DRAFT_PREFIX
from censusgrid.errors import InputError
from censusgrid.retrieve.web import Link, get_json

_RECORD = ".record.json"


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

    @classmethod
    def of(cls, path: Path, url: str, window: bool = False) -> Self:
        date = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(public(url), checksum(path), path.stat().st_size, date, window)


@dataclass(frozen=True)
class Entry:
    path: Path
    record: Record


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A draft that takes the place of `folder` once the block has succeeded."""
    prefix = f"{DRAFT_PREFIX}{folder.name}.draft-"
    for abandoned in folder.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = folder.with_name(f"{prefix}{os.getpid()}")
    draft.mkdir(parents=True)
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@dataclass(frozen=True)
class Cache:
    folder: Path
    mirror: Path | None = None
    online: bool = True

    @classmethod
    def from_environment(cls, online: bool = True) -> Self:
        folder = os.environ.get("CENSUSGRID_CACHE") or user_cache_path("censusgrid")
        text = os.environ.get("CENSUSGRID_MIRROR")
        mirror = Path(text).expanduser() if text else None
        if mirror and not mirror.is_dir():
            raise InputError(f"CENSUSGRID_MIRROR is {mirror.absolute()}, which is no folder.")
        return cls(Path(folder).expanduser(), mirror, online)

    def find(self, key: str) -> Entry | None:
        """A mirror may be a copy of a cache."""
        for root in filter(None, [self.mirror, self.folder]):
            if (root / key / _RECORD).exists():
                name, record = json.loads((root / key / _RECORD).read_bytes())
                if (path := root / key / name).exists() and path.stat().st_size == record["bytes"]:
                    return Entry(path, Record(**record))
        return None

    def get(self, key: str, name: str, make: Callable[[Path], Record]) -> Entry:
        """Of several jobs that want one entry, the first makes it and the others wait."""
        if entry := self.find(key):
            return entry
        if not self.online:
            raise NotCachedError
        with self._lock(key):
            if entry := self.find(key):
                return entry
            with building(self.folder / key) as draft:
                record = make(draft / name)
                (draft / _RECORD).write_text(json.dumps([name, asdict(record)]), encoding="utf-8")
        return Entry(self.folder / key / name, record)

    def answer(self, url: str, ask: Callable[[], Any] | None = None, question: object = "") -> Any:
        """A service's JSON, kept so that a study sees the same listing each time."""

        def make(path: Path) -> Record:
            path.write_text(json.dumps(ask() if ask else get_json(Link(url))), encoding="utf-8")
            return Record.of(path, url)

        entry = self.get(f"listings/{digest(url, question)}", "listing.json", make)
        return json.loads(entry.path.read_bytes())

    @contextmanager
    def _lock(self, key: str) -> Iterator[None]:
        path = self.folder / "locks" / Path(key).name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = path.open("a")
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache {self.folder}: {error.strerror}. "
                "Set CENSUSGRID_CACHE to another folder."
            ) from None
        with lock:
            # Some clusters' file systems have no locks, but drafts are each process's own.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
