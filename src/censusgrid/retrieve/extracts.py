"""One year of a catalogued product, as local files that cover the study."""

import logging
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from censusgrid.config.catalogue import Extract
from censusgrid.config.downloads import file_name
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache, Record, building
from censusgrid.retrieve.cropping import obtain_window, window_key
from censusgrid.retrieve.downloads import Remote, obtain
from censusgrid.retrieve.provenance import write_provenance
from censusgrid.retrieve.routes import locate
from censusgrid.retrieve.web import AbsentError, FetchError

_log = logging.getLogger(__name__)
_CONNECTIONS = 4
_FILES_PER_REPORT = 20


def fetch_extract(extract: Extract, area: Area, folder: Path, cache: Cache) -> None:
    try:
        remotes, notes = locate(extract, area, cache)
        with building(folder) as draft:
            if extract.route.by == "geofabrik":
                records = [_themes(remotes[0], area, draft, cache)]
                if (used := file_name(records[0].url)) != remotes[0].name:
                    notes.append(f"there is no snapshot {remotes[0].name}, so {used} was read")
            else:
                records, absent = _windows(remotes, area, draft, cache)
                if absent:
                    notes.append(f"taken for sea, as the server lacks them: {listing(absent, 5)}")
            write_provenance(draft, records, notes)
    except FetchError as error:
        raise InputError(
            f"Cannot get the source {extract.key()}: {error}\n"
            "Run again later: what has arrived is kept. If the address has moved, correct "
            f"`catalogue.products.{extract.name}.route` in your config and delete "
            f"{cache.folder / 'listings'}. Or get the files yourself, and set `path` beside "
            "`source`."
        ) from None
    for note in notes:
        _log.info(note)


def known_absent(remote: Remote, cache: Cache) -> bool:
    return cache.find(_absence_key(remote)) is not None


def _absence_key(remote: Remote) -> str:
    return f"listings/absent-{Path(remote.key()).name}"


def _themes(remote: Remote, area: Area, folder: Path, cache: Cache) -> Record:
    from censusgrid.retrieve.osm import write_themes

    entry = obtain(remote, cache)
    write_themes(entry.path, area.hulls(), folder)
    return entry.record


def _windows(
    remotes: list[Remote], area: Area, folder: Path, cache: Cache
) -> tuple[list[Record], list[str]]:
    """The records of the files, and the names of the tiles that do not exist."""
    wanted = [remote for remote in remotes if not known_absent(remote, cache)]
    absent, names = [], Counter(remote.name for remote in remotes)

    def get(index: int, remote: Remote) -> Record | None:
        if index and not index % _FILES_PER_REPORT and not cache.find(window_key(remote, area)):
            _log.info(f"file {index} of {len(wanted)}")
        try:
            entry = obtain_window(remote, area, cache)
        except AbsentError:
            if not remote.optional:
                raise
            absent.append(remote)
            return None
        if not entry.record.bytes:
            return None
        # Tiles may differ only by their folder on the server.
        prefix = f"{index}-" if names[remote.name] > 1 else ""
        shutil.copyfile(entry.path, folder / f"{prefix}{entry.path.name}")
        return entry.record

    # After a failure, `map` cancels the files that have not been started.
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        records = list(filter(None, pool.map(get, range(len(wanted)), wanted)))
    if not records:
        tried = listing((remote.link for remote in remotes), 3) or "its search"
        raise FetchError(f"There is nothing for the study area at {tried}.")
    # Only now is it clear that the tiles are missing, and not the whole server.
    for remote in absent:
        _remember_absence(remote, cache)
    return records, [remote.name for remote in remotes if remote not in wanted or remote in absent]


def _remember_absence(remote: Remote, cache: Cache) -> None:
    def make(path: Path) -> Record:
        path.touch()
        return Record.of(path, remote.link.url)

    cache.get(_absence_key(remote), "absent", make)
