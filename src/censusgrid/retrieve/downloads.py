"""Whole files: from the mirror, the cache or the web, in that order."""

import glob
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from censusgrid.config.downloads import Download, digest, file_name
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.archives import unpack
from censusgrid.retrieve.cache import Cache, Entry, Record, building, checksum
from censusgrid.retrieve.mirror import find_in_mirror
from censusgrid.retrieve.provenance import write_provenance
from censusgrid.retrieve.web import AbsentError, FetchError, Link, download

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Remote:
    """One file on a server."""

    link: Link
    name: str
    sha256: str | None = None
    md5: str | None = None
    ranges: bool = False
    """Whether a window of it may be read in place."""
    optional: bool = False
    """A tile that does not exist over the sea."""
    fallbacks: tuple[Link, ...] = ()
    """Tried in turn while the file is absent."""
    member: str | None = None
    """Its raster, if it is a zip of several."""

    def key(self) -> str:
        return f"files/{self.sha256 or digest(self.link.url, self.md5)}"


def remotes_of(order: Download) -> list[Remote]:
    return [
        Remote(Link(url), file_name(url), sha256)
        for url, sha256 in zip(order.urls, order.checksums, strict=True)
    ]


def at_hand(remote: Remote, cache: Cache) -> Entry | None:
    """The file, if it can be had without the network."""
    entry = cache.find(remote.key())
    if entry is None and cache.mirror:
        return find_in_mirror(cache.mirror, remote.link.url, remote.sha256)
    return entry


def obtain(remote: Remote, cache: Cache) -> Entry:
    def make(path: Path) -> Record:
        links = [remote.link, *remote.fallbacks]
        for link in links:
            try:
                _log.info(f"downloading {link}")
                download(link, path)
                break
            except AbsentError:
                if link is links[-1]:
                    raise
        record = Record.of(path, link.url)
        found = checksum(path, "md5") if remote.md5 else record.sha256
        if (expected := remote.md5 or remote.sha256 or found) != found:
            raise FetchError(
                f"{link} has the checksum {found}, not {expected}: it has changed, or was damaged."
            )
        return record

    return at_hand(remote, cache) or cache.get(remote.key(), remote.name, make)


def fetch_download(order: Download, folder: Path, cache: Cache) -> None:
    """Fill the folder with the order's files, unpacked."""
    remotes = remotes_of(order)
    try:
        entries = [obtain(remote, cache) for remote in remotes]
    except FetchError as error:
        raise InputError(
            f"{error}\nRun again, correct `url` or `sha256`, or get the file by other means and "
            "name it with `path` or put it in the folder CENSUSGRID_MIRROR."
        ) from None
    with building(folder) as draft:
        for remote, entry in zip(remotes, entries, strict=True):
            if order.unpacks(remote.name):
                unpack(entry.path, remote.name, draft)
            elif order.member and len(remotes) == 1:
                (draft / order.member).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(entry.path, draft / order.member)
            else:
                shutil.copyfile(entry.path, draft / remote.name)
        _check_member(order, draft, remotes[0].link)
        write_provenance(draft, [entry.record for entry in entries])


def _check_member(order: Download, folder: Path, link: Link) -> None:
    if order.member is None or (folder / order.member).exists():
        return
    if not glob.glob(order.member, root_dir=folder, recursive=True):  # noqa: PTH207
        files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        raise InputError(f"{link} holds no '{order.member}'. Set `member` to: {listing(files)}.")
