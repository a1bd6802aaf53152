"""One year of a catalogued product, as local files that cover the study."""

import logging
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from censusgrid.config.catalogue import Extract
from censusgrid.config.downloads import file_name
from censusgrid.errors import InputError, lacks_space, listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache, Entry, Record, building
from censusgrid.retrieve.cropping import obtain_window, window_key
from censusgrid.retrieve.downloads import CONNECTIONS, Remote, is_outdated, obtain
from censusgrid.retrieve.provenance import row_of, write_provenance
from censusgrid.retrieve.routes import locate
from censusgrid.retrieve.tiling import holds_units
from censusgrid.retrieve.web import AbsentError, FetchError, Link, Version, get_text

_log = logging.getLogger(__name__)
_FILES_PER_REPORT = 20


def fetch_extract(extract: Extract, area: Area, folder: Path, cache: Cache) -> None:
    try:
        remotes, notes = locate(extract, area, cache)
        with building(folder) as draft:
            if extract.route.by == "geofabrik":
                rows = [row_of(_themes(remotes[0], area, draft, cache))]
                if (used := file_name(rows[0]["url"])) != remotes[0].name:
                    notes.append(f"there is no snapshot {remotes[0].name}, so {used} was read")
            else:
                rows, absent = _windows(extract, remotes, area, draft, cache)
                if absent:
                    notes.append(f"taken for sea, as the product lacks them: {listing(absent, 5)}")
            write_provenance(draft, rows, notes)
    except FetchError as error:
        raise InputError(
            f"Cannot get the source {extract.key()}: {error}\n"
            "Run again later: what has arrived is kept. If the files have moved, run with "
            f"--refresh, or correct `catalogue.products.{extract.name}.route` in your config. "
            "Or get the files yourself, and set `path` beside `source`."
        ) from None
    for note in notes:
        _log.info(note)


def absence_key(remote: Remote) -> str:
    return f"listings/absent-{Path(remote.key()).name}"


def _themes(remote: Remote, area: Area, folder: Path, cache: Cache) -> Entry:
    from censusgrid.retrieve.osm import write_themes

    entry = obtain(remote, cache)
    try:
        write_themes(entry.path, area.hulls(), folder)
    except InputError as error:
        if lacks_space(error):
            raise
        # Only a pass over the whole file shows its damage, and this was one.
        cache.discard(entry)
        raise FetchError(f"{entry.record.url} gave no readable file of OpenStreetMap.") from None
    return entry


def _windows(
    extract: Extract, remotes: list[Remote], area: Area, folder: Path, cache: Cache
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row of provenance for each file, and the names of the tiles that do not exist."""
    names = Counter(remote.name for remote in remotes)

    def get(index: int, remote: Remote) -> Entry | None:
        if index and not index % _FILES_PER_REPORT and not cache.find(window_key(remote, area)):
            _log.info(f"file {index} of {len(remotes)}")
        entry = (
            _tile(extract, remote, area, cache)
            if remote.tile
            else obtain_window(remote, area, cache)
        )
        if entry and entry.record.bytes:
            # Tiles may differ only by their folder on the server.
            prefix = f"{index}-" if names[remote.name] > 1 else ""
            shutil.copyfile(entry.path, folder / f"{prefix}{entry.path.name}")
        return entry

    # After a failure, `map` cancels the files that have not been started.
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        found = list(zip(remotes, pool.map(get, range(len(remotes)), remotes), strict=True))
    if not any(entry and entry.record.bytes for _, entry in found):
        tried = listing((remote.link for remote in remotes), 3) or "its search"
        raise FetchError(f"There is nothing for the study area at {tried}.")
    rows = [row_of(entry or _absence(each, cache)) | {"tile": each.tile} for each, entry in found]
    return rows, [remote.name for remote, entry in found if entry is None]


def _tile(extract: Extract, remote: Remote, area: Area, cache: Cache) -> Entry | None:
    """None for a tile that is absent, and may be."""
    absence = cache.find(absence_key(remote))
    still_absent = absence and (
        cache.mirrors(absence) or not is_outdated(remote, cache, absence.record)
    )
    if not still_absent or cache.find(window_key(remote, area)):
        with suppress(AbsentError):
            return _present(remote, area, cache, absence)
    if (name := _name_if_needed(extract, remote, area, cache)) is None:
        return None
    try:
        return _present(remote, area, cache, absence)
    except AbsentError as error:
        raise FetchError(
            f"{error} Units lie in this tile, and the product is not known to lack it. If it is "
            f"all sea, add {name} to `catalogue.products.{extract.name}.route.tiling.gaps`."
        ) from None


def _present(remote: Remote, area: Area, cache: Cache, absence: Entry | None) -> Entry:
    entry = obtain_window(remote, area, cache)
    if absence:
        cache.discard(absence)
    return entry


def _name_if_needed(extract: Extract, remote: Remote, area: Area, cache: Cache) -> str | None:
    """None if no unit lies in the tile, or the product is known not to cover it."""
    route, tile = extract.route, remote.tile
    if not (route.by == "file" and route.tiling and tile and holds_units(tile, route.tiling, area)):
        return None
    tiling, name = route.tiling, route.tiling.name.format(**tile)
    if tiling.lacks(name):
        return name if route.fallback else None
    if tiling.index is None:
        return name
    index = Link(tiling.index.format(**extract.placeholders()))
    any_name = re.sub("[NSEW]", "[NSEW]", re.sub(r"\d+", r"\\d+", re.escape(name)))

    def lists_it(text: str) -> bool:
        # An error page would lack every tile.
        if not re.search(any_name, text):
            raise FetchError(f"{index} names no tiles.")
        return name in text

    try:
        return name if cache.answer(index.url, lists_it, partial(get_text, index)) else None
    except FetchError as error:
        _log.info(error)
        return name


def _absence(remote: Remote, cache: Cache) -> Entry:
    """The note that lets a later run do without the server."""

    def make(path: Path) -> Record:
        path.touch()
        return Record.of(path, remote.link.url, Version(0))

    return cache.get(absence_key(remote), "absent", make)
