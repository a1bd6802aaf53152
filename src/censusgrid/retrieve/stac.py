"""Search a STAC service, and sign what it names."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

import shapely

from censusgrid.config.catalogue import StacRoute
from censusgrid.config.downloads import file_name, public
from censusgrid.errors import listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import Remote
from censusgrid.retrieve.web import FetchError, Link, get_json

_PAGE_ITEMS = 1000
_RENEWAL = timedelta(seconds=60)


@dataclass(frozen=True)
class Item:
    id: str
    year: int
    """In which its period starts."""
    bbox: list[float]
    assets: dict[str, str]

    @classmethod
    def of(cls, feature: dict[str, Any], base: str) -> Self:
        times = feature["properties"]
        start = times.get("start_datetime") or times["datetime"]
        assets = {name: _https(each["href"], base) for name, each in feature["assets"].items()}
        return cls(feature["id"], int(start[:4]), feature["bbox"], assets)


class Signer:
    """Appends a token, of which there is one per container until shortly before it expires."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._tokens: dict[str, tuple[str, datetime]] = {}
        self._lock = threading.Lock()

    def __call__(self, url: str) -> str:
        parts = urlsplit(url)
        account, container = parts.netloc.split(".")[0], parts.path.split("/")[1]
        service = self._service.format(account=account, container=container)
        with self._lock:
            token, expiry = self._tokens.get(service, ("", datetime.now(UTC)))
            if expiry - _RENEWAL < datetime.now(UTC):
                answer = get_json(Link(service))
                token, expiry = answer["token"], datetime.fromisoformat(answer["msft:expiry"])
                self._tokens[service] = token, expiry
        return f"{url}{'&' if parts.query else '?'}{token}"


def search(url: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The features of every page."""
    body: dict[str, Any] | None = query
    asked = []
    while (url, body) not in asked:
        asked.append((url, body))
        page = get_json(Link(url), body)
        yield from page["features"]
        link = next((link for link in page.get("links", []) if link["rel"] == "next"), None)
        if link is None or not page["features"]:
            return
        url, body = urljoin(url, link["href"]), None
        if link.get("method") == "POST":
            body = (query if link.get("merge") else {}) | link.get("body", {})
    raise FetchError(f"{public(url)} repeats a page of its results.")


def stac_remotes(
    route: StacRoute, year: int | None, area: Area, cache: Cache
) -> tuple[list[Remote], list[str]]:
    """The assets of the year's items, and notes on those that are missing."""
    items, notes = [], []
    for box in area.hulls():
        query = {"collections": [route.collection], "bbox": box, "limit": _PAGE_ITEMS}
        if year:
            query["datetime"] = f"{year}-01-01T00:00:00Z/{year}-12-31T23:59:59Z"
        features = cache.answer(route.url, partial(_found, route.url, query), query)
        if len(features) == _PAGE_ITEMS:
            notes.append("the search gave exactly one full page, so it may have been cut short")
        items += [Item.of(feature, route.url) for feature in features]
    items = [item for item in chosen(items, route, year) if _reaches(item, area)]
    if route.periods:
        # Items of one tile share their outline, up to rounding.
        tiles = Counter(tuple(round(edge) for edge in item.bbox) for item in items)
        if short := sorted(count for count in tiles.values() if count < route.periods):
            notes.append(
                f"{len(short)} of {len(tiles)} tiles lack dates: "
                f"the worst has {short[0]} of the year's {route.periods} periods"
            )
    sign = Signer(route.token) if route.token else str
    remotes = []
    for item in items:
        for asset in route.assets:
            if asset not in item.assets:
                raise FetchError(f"{item.id} has no asset {asset}, only {listing(item.assets)}.")
            name = file_name(f"/{item.id}_{asset}.tif")
            remotes.append(Remote(Link(item.assets[asset], sign), name, ranges=True))
    return remotes, notes


def chosen(items: list[Item], route: StacRoute, year: int | None) -> list[Item]:
    """A search also gives other satellites, periods that reach into the year, and old versions."""
    newest = {
        re.sub(route.id_stamp or "$^", "", item.id): item
        for item in sorted(items, key=lambda item: item.id)
        if item.id.startswith(route.id_prefix) and year in (None, item.year)
    }
    return list(newest.values())


def _found(url: str, query: dict[str, Any]) -> list[dict[str, Any]]:
    # An empty answer is often an outage, so it must not reach the cache.
    if not (features := list(search(url, query))):
        raise FetchError(f"{public(url)} has nothing in {query['collections'][0]} for this study.")
    return features


def _reaches(item: Item, area: Area) -> bool:
    half = len(item.bbox) // 2
    (west, south), (east, north) = item.bbox[:2], item.bbox[half : half + 2]
    return west > east or len(area.touches(shapely.box([west], south, east, north))) > 0


def _https(href: str, base: str) -> str:
    parts = urlsplit(href)
    if parts.scheme == "s3":
        return f"https://{parts.netloc}.s3.amazonaws.com{parts.path}"
    return urljoin(base, href)
