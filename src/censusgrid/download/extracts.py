"""One year of a catalogued product: which files make it up, and those as local files."""

import logging
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import shapely
from shapely.geometry import shape

from censusgrid.config.catalogue import DataverseRoute, Extract, GeofabrikRoute
from censusgrid.config.downloads import Download, file_name, public
from censusgrid.download.area import Area, holds_units, tiles_under
from censusgrid.download.cache import (
    Cache,
    Entry,
    NotCachedError,
    Record,
    building,
    row_of,
    write_provenance,
)
from censusgrid.download.cropping import obtain_window, window_key
from censusgrid.download.files import (
    CONNECTIONS,
    Remote,
    at_hand,
    is_outdated,
    obtain,
    remote_of_tile,
    remotes_of,
)
from censusgrid.download.web import AbsentError, FetchError, Link, Version, get_range, get_text
from censusgrid.errors import InputError, lacks_space, listing
from censusgrid.io.labels import suggestion

_log = logging.getLogger(__name__)
_FILES_PER_REPORT = 20
# A coarsely drawn border must not turn a country into its continent, but no island may be lost.
_ENOUGH = 0.995
_BORDER_DEGREES = 0.02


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


def availability(download: Download | Extract, area: Area | None, cache: Cache) -> str:
    """Raises if the cache is online and the server lacks what is needed."""
    terms = f" [{download.licence}]" if download.licence else ""
    notes: list[str] = []
    if isinstance(download, Download):
        remotes = remotes_of(download)
    else:
        try:
            if area is None:
                raise NotCachedError
            remotes, notes = locate(download, area, cache)
        except NotCachedError:
            return f"to download, from {public(download.route.url)}{terms}"
    lacking = [
        remote
        for remote in remotes
        if not (area and cache.find(window_key(remote, area)))
        and not (at_hand(remote, cache) or cache.find(_absence_key(remote)))
    ]
    if lacking:
        links = listing((remote.link for remote in lacking), 1)
        state = f"to download, {len(lacking):,} of {len(remotes):,} files: {links}"
    else:
        state = "at hand"
    if cache.online:
        notes += _answers(remotes, isinstance(download, Download))
    return "; ".join([state + terms, *notes])


def locate(extract: Extract, area: Area, cache: Cache) -> tuple[list[Remote], list[str]]:
    """The files, and notes on what they lack."""
    route = extract.route
    try:
        match route.by:
            case "file":
                tiles = tiles_under(area, route.tiling) if route.tiling else [{}]
                remotes = [remote_of_tile(extract, tile) for tile in tiles]
                others = [
                    each.name for each in remotes if each.tile and route.falls_back(each.tile)
                ]
                note = f"the product lacks some tiles, so these stand in: {listing(others, 5)}"
                return remotes, [note] * bool(others)
            case "stac":
                from censusgrid.download.stac import stac_remotes

                return stac_remotes(route, extract.year, area, cache)
            case "dataverse":
                return [_dataverse(route, extract.year, cache)], []
            case "geofabrik":
                return geofabrik_remotes(route, extract.year, extract.region, area, cache)
    except KeyError as error:
        raise FetchError(f"{public(route.url)} does not supply {error}.") from None


def geofabrik_remotes(
    route: GeofabrikRoute, year: int | None, region: str | None, area: Area, cache: Cache
) -> tuple[list[Remote], list[str]]:
    regions, outlines = cache.answer(route.url, _regions)
    covered = {
        name: float(np.mean(shapely.intersects_xy(outline, *area.places.T)))
        for name, outline in outlines.items()
    }
    by_size = sorted(regions, key=lambda name: outlines[name].area)

    def holds_study(name: str) -> bool:
        if covered[name] < _ENOUGH:
            return False
        outside = area.places[~shapely.intersects_xy(outlines[name], *area.places.T)]
        return bool(shapely.dwithin(outlines[name], shapely.points(outside), _BORDER_DEGREES).all())

    if region is None:
        if (region := next(filter(holds_study, by_size), None)) is None:
            best = max(covered, key=covered.__getitem__)
            raise FetchError(f"No one extract holds the study. Set `region`, perhaps to {best}.")
    elif region not in regions:
        raise FetchError(f"Geofabrik has no `region` '{region}'{suggestion(region, regions)}.")
    elif not covered[region]:
        raise FetchError(f"The `region` '{region}' misses the study area.")

    # A young region has no old snapshots, but those around it do. Its `parent` may skip the
    # country and be a continent, so they are tried by size.
    around = [name for name in by_size if covered[name] >= covered[region]]
    lineage = around[around.index(region) :]
    date = f"-{year % 100:02}0101." if year else "-latest."
    first, *others = (Link(regions[n]["urls"]["pbf"].replace("-latest.", date)) for n in lineage)
    outside = 1 - covered[region]
    note = f"{100 * outside:.2g} % of the study lies outside the extract {region}"
    return [Remote(first, file_name(first.url), fallbacks=tuple(others))], [note] * (outside > 0)


def _themes(remote: Remote, area: Area, folder: Path, cache: Cache) -> Entry:
    from censusgrid.io.osm import write_themes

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
    absence = cache.find(_absence_key(remote))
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


def _absence_key(remote: Remote) -> str:
    return f"listings/absent-{Path(remote.key()).name}"


def _absence(remote: Remote, cache: Cache) -> Entry:
    """The note that lets a later run do without the server."""

    def make(path: Path) -> Record:
        path.touch()
        return Record.of(path, remote.link.url, Version(0))

    return cache.get(_absence_key(remote), "absent", make)


def _dataverse(route: DataverseRoute, year: int | None, cache: Cache) -> Remote:
    """Ids change when a file is replaced, so it is found by its label."""
    url = f"{route.url}/datasets/:persistentId/?{urlencode({'persistentId': route.doi})}"
    label = route.label.format(year=year)

    def read(answer: Any) -> Remote:
        files = {
            each["label"]: each["dataFile"] for each in answer["data"]["latestVersion"]["files"]
        }
        if label not in files:
            raise FetchError(f"{route.doi} has no file {label}, only {listing(sorted(files))}.")
        link = Link(f"{route.url}/access/datafile/{files[label]['id']}")
        return Remote(link, file_name(f"/{label}"), md5=files[label].get("md5"), versioned=True)

    return cache.answer(url, read)


def _regions(index: Any) -> tuple[dict[str, Any], dict[str, shapely.Geometry]]:
    if not (features := {each["properties"]["id"]: each for each in index["features"]}):
        raise ValueError("no regions")
    outlines = {name: shape(each["geometry"]) for name, each in features.items()}
    return {name: each["properties"] for name, each in features.items()}, outlines


def _answers(remotes: list[Remote], every_one: bool) -> list[str]:
    """Of a product's many files, one that answers shows that the URL is right."""
    links, answers = [link for remote in remotes for link in remote.links()], []
    for link in links:
        try:
            # One byte, since signed URLs often refuse HEAD.
            size = get_range(link, 0, 1)[1].size
        except AbsentError:
            if every_one or link is links[-1]:
                raise
            continue
        answers.append(f"{link} answers" + (f" ({size / 1e6:,.1f} MB)" if size else ""))
        if not every_one:
            break
    return answers
