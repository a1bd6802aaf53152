"""Whole files from the mirror, the cache or the web, and whether they are still current."""

import glob
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from censusgrid.config.catalogue import Extract
from censusgrid.config.downloads import Download, digest, file_name
from censusgrid.download.cache import (
    Cache,
    Entry,
    Record,
    building,
    checksum,
    find_in_mirror,
    intact,
    row_of,
    rows_of,
    write_provenance,
)
from censusgrid.download.opening import flaw_of, unpack
from censusgrid.download.web import (
    AbsentError,
    FetchError,
    Link,
    Version,
    differs,
    download,
)
from censusgrid.errors import InputError, listing

_log = logging.getLogger(__name__)
CONNECTIONS = 4
# Larger files are compared by their size and stamp, since that happens at every start.
_COMPARED_BYTES = 20e6
_COMPARED_TILES = 16


@dataclass(frozen=True)
class Remote:
    """One file on a server."""

    link: Link
    name: str
    sha256: str | None = None
    md5: str | None = None
    ranges: bool = False
    """Whether a window of it may be read in place."""
    tile: dict[str, Any] | None = None
    """The values that make its URL from a product's pattern."""
    fallbacks: tuple[Link, ...] = ()
    """Tried in turn while the file is absent."""
    member: str | None = None
    """What is read in it, or its name if the URL has none."""
    versioned: bool = False
    """Whether another version would have another URL."""

    def key(self) -> str:
        return f"files/{self.sha256 or digest(self.link.url, self.md5)}"

    def links(self) -> list[Link]:
        return [self.link, *self.fallbacks]


def remotes_of(spec: Download) -> list[Remote]:
    member = spec.member if len(spec.urls) == 1 else None
    return [
        Remote(Link(url), file_name(url), sha256, member=member)
        for url, sha256 in zip(spec.urls, spec.checksums, strict=True)
    ]


def remote_of_tile(extract: Extract, tile: dict[str, Any]) -> Remote:
    """For a route `by: file`."""
    assert extract.route.by == "file"
    route, values = extract.route, extract.placeholders() | tile
    url, member = route.url_with(values), route.member and route.member.format(**values)
    return Remote(Link(url), file_name(url), ranges=route.ranges, tile=tile, member=member)


def at_hand(remote: Remote, cache: Cache) -> Entry | None:
    """The file, if it can be had without the network."""
    return _in_mirror(remote, cache) or cache.find(remote.key(), partial(_usable, remote))


def obtain(remote: Remote, cache: Cache) -> Entry:
    def make(path: Path) -> Record:
        for link in remote.links():
            try:
                _log.info(f"downloading {link}")
                record = Record.of(path, link.url, download(link, path))
                break
            except AbsentError:
                if link is remote.links()[-1]:
                    raise
        found = checksum(path, "md5") if remote.md5 else record.sha256
        if (expected := remote.md5 or remote.sha256) == found:
            return record
        flaw = flaw_of(path, remote.member)
        if expected:
            cause = f"it gave {flaw}" if flaw else "it has changed, or was damaged"
            raise FetchError(f"{link} has the checksum {found}, not {expected}: {cause}.")
        if flaw:
            raise FetchError(f"{link} gave {flaw}.")
        return record

    usable, outdated = partial(_usable, remote), partial(is_outdated, remote, cache)
    return _in_mirror(remote, cache) or cache.get(remote.key(), remote.name, make, usable, outdated)


def is_outdated(remote: Remote, cache: Cache, record: Record) -> bool:
    """Whether what was kept of a file must be fetched anew. Without an answer, it serves."""
    if remote.sha256 or remote.md5:
        return False
    if entry := _in_mirror(remote, cache):
        return not record.window and entry.record.sha256 != record.sha256
    if cache.refresh:
        return True
    link = next((each for each in remote.links() if str(each) == record.url), remote.link)
    server = urlsplit(str(link)).netloc
    if remote.versioned or not cache.online or server in cache.unreachable:
        return False
    known = record.version or Version(None if record.window else record.bytes)
    compared = not record.window and 0 < record.bytes <= _COMPARED_BYTES
    changed = differs(link, known, record.sha256 if compared else None)
    if changed is None and server not in cache.unreachable:
        cache.unreachable.add(server)
        _log.info(f"{server} cannot be reached, so its files are used as they were downloaded")
    return bool(changed)


def is_current(spec: Download | Extract, folder: Path, cache: Cache) -> bool:
    """Whether fetching it now would give the files in `folder`, as far as can be told.

    A product is released as a whole, so the server is asked about only a few of its tiles.
    """
    if cache.refresh:
        return False
    if isinstance(spec, Download) and all(spec.checksums):
        return True
    try:
        rows = [row for row in rows_of(folder) if "note" not in row]
        entries = [cache.find(row["key"]) if row["key"] else None for row in rows]
    except (OSError, ValueError, KeyError):
        return False
    asked = []
    for index, (row, entry) in enumerate(zip(rows, entries, strict=True)):
        if entry and entry.record.sha256 != row["sha256"]:
            return False
        # The checksum of a window says nothing about the file on the server.
        if cache.mirrors(entry) if entry else row["window"]:
            continue
        record = entry.record if entry else Record(row["url"], row["sha256"], row["bytes"], "")
        if isinstance(spec, Download):
            asked.append((remotes_of(spec)[index], record))
        elif spec.route.by == "file" and "tile" in row:
            asked.append((remote_of_tile(spec, row["tile"]), record))
    if isinstance(spec, Extract):
        asked = asked[:: 1 + len(asked) // _COMPARED_TILES]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return not any(pool.map(lambda pair: is_outdated(pair[0], cache, pair[1]), asked))


def fetch_download(spec: Download, folder: Path, cache: Cache) -> None:
    """Fill the folder with the download's files, unpacked."""
    remotes = remotes_of(spec)
    try:
        entries = [obtain(remote, cache) for remote in remotes]
    except FetchError as error:
        raise InputError(
            f"{error}\nRun again, correct `url` or `sha256`, or get the file by other means and "
            "name it with `path` or put it in the folder CENSUSGRID_MIRROR."
        ) from None
    with building(folder) as draft:
        rows = []
        for remote, entry in zip(remotes, entries, strict=True):
            if spec.unpacks(remote.name):
                unpack(entry.path, remote.name, draft)
            else:
                target = draft / (remote.member or remote.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(entry.path, target)
            # Another study may have got a pinned file from another URL.
            rows.append(row_of(entry) | {"url": str(remote.link), "key": remote.key()})
        _check_member(spec, draft, remotes[0].link)
        write_provenance(draft, rows)


def _in_mirror(remote: Remote, cache: Cache) -> Entry | None:
    if cache.mirror is None or (remote.sha256 and cache.find(remote.key())):
        return None
    return find_in_mirror(cache.mirror, remote.link.url, remote.sha256)


def _usable(remote: Remote, entry: Entry) -> bool:
    checked = remote.sha256 or remote.md5 or entry.record.version
    return intact(entry) and bool(checked or not flaw_of(entry.path, remote.member))


def _check_member(spec: Download, folder: Path, link: Link) -> None:
    if spec.member is None or (folder / spec.member).exists():
        return
    if not glob.glob(spec.member, root_dir=folder, recursive=True):  # noqa: PTH207
        files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        raise InputError(f"{link} holds no '{spec.member}'. Set `member` to: {listing(files)}.")
