"""Search a STAC service, and sign what it names."""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any, Self
from urllib.parse import urljoin, urlsplit

import numpy as np
import shapely
from planetary_computer.sas import SASToken
from pydantic import ValidationError
from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO

from censusgrid.config.catalogue import StacRoute
from censusgrid.config.downloads import file_name, public
from censusgrid.download.area import Area, Box
from censusgrid.download.cache import Cache
from censusgrid.download.files import Remote
from censusgrid.download.web import FetchError, Link, get_json
from censusgrid.errors import listing

_PAGE_ITEMS = 1000
_RENEWAL_SECONDS = 60
_SMALLEST_SEARCH_DEGREES = 0.05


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

    def outline(self) -> shapely.Geometry:
        half = len(self.bbox) // 2
        (west, south), (east, north) = self.bbox[:2], self.bbox[half : half + 2]
        spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
        return shapely.union_all([shapely.box(start, south, stop, north) for start, stop in spans])


class Signer:
    """Appends a token, of which there is one per container until shortly before it expires.

    `planetary_computer.sign` would ask for it with no timeout, and not at the route's `token`.
    """

    def __init__(self, service: str) -> None:
        self._service = service
        self._tokens: dict[Link, SASToken] = {}
        self._lock = threading.Lock()

    def __call__(self, url: str) -> str:
        parts = urlsplit(url)
        account, container = parts.netloc.split(".")[0], parts.path.split("/")[1]
        link = Link(self._service.format(account=account, container=container))
        with self._lock:
            if link not in self._tokens or self._tokens[link].ttl() < _RENEWAL_SECONDS:
                try:
                    self._tokens[link] = SASToken.model_validate(get_json(link))
                except ValidationError:
                    raise FetchError(f"{link} gave no token.") from None
            return str(self._tokens[link].sign(url).href)


class _Pages(StacApiIO):
    """By itself, pystac-client takes an error in JSON for the last page, and follows a loop."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url, self._asked = url, set[str]()

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        link = Link(urljoin(self._url, href))
        if (question := repr([link.url, headers, parameters])) in self._asked:
            raise FetchError(f"{link} repeats a page of its results.")
        self._asked.add(question)
        page = get_json(link, parameters if method == "POST" else None, headers)
        if "features" not in page:
            raise FetchError(f"{link} gave a message in JSON, not a page of results.")
        return json.dumps(page)


def search(url: str, query: dict[str, Any]) -> list[dict[str, Any]]:
    """The features of every page."""
    features = list(ItemSearch(url, stac_io=_Pages(url), **query).items_as_dicts())
    if len(features) != _PAGE_ITEMS:
        return features
    # Exactly one full page may be a service's failure to page, so each half is searched.
    west, south, east, north = query["bbox"]
    if max(east - west, north - south) < _SMALLEST_SEARCH_DEGREES:
        raise FetchError(f"{public(url)} gives only the first page of its results.")
    x, y = (west + east) / 2, (south + north) / 2
    halves = [(west, south, x, north), (x, south, east, north)]
    if east - west < north - south:
        halves = [(west, south, east, y), (west, y, east, north)]
    return [feature for half in halves for feature in search(url, query | {"bbox": half})]


def stac_remotes(
    route: StacRoute, year: int | None, area: Area, cache: Cache
) -> tuple[list[Remote], list[str]]:
    """The assets of the year's items, and notes on those that are missing."""

    def read(box: Box, features: list[dict[str, Any]]) -> list[Item]:
        """Gaps are often an outage, so such an answer must not reach the cache."""
        if not (items := chosen([Item.of(each, route.url) for each in features], route, year)):
            raise FetchError(
                f"{public(route.url)} has nothing in {route.collection} for the study."
            )
        places = area.places[shapely.intersects_xy(shapely.box(*box), *area.places.T)]
        covered = shapely.union_all([item.outline() for item in items])
        if route.complete and len(bare := places[~shapely.intersects_xy(covered, *places.T)]):
            raise FetchError(
                f"{public(route.url)} has nothing in {route.collection} for the units at "
                f"{listing(bare[0].round(2))}. If that is sea, set the route's `complete: false`."
            )
        return [item for item in items if len(area.touches(np.array([item.outline()])))]

    items, notes = [], []
    for box in area.hulls():
        query = {"collections": [route.collection], "bbox": box, "limit": _PAGE_ITEMS}
        if year:
            query["datetime"] = f"{year}-01-01T00:00:00Z/{year}-12-31T23:59:59Z"
        ask = partial(search, route.url, query)
        items += cache.answer(route.url, partial(read, box), ask, query)
    items = chosen(items, route, year)
    if route.periods:
        # Items of one tile share their outline, up to rounding.
        tiles = Counter(tuple(round(edge) for edge in item.bbox) for item in items)
        if short := sorted(count for count in tiles.values() if count < route.periods):
            notes.append(
                f"{len(short)} of {len(tiles)} tiles lack dates: "
                f"the worst has {short[0]} of the year's {route.periods} periods. "
                "--refresh searches again"
            )
    sign = Signer(route.token) if route.token else str
    remotes = []
    for item in items:
        for asset in route.assets:
            if asset not in item.assets:
                raise FetchError(f"{item.id} has no asset {asset}, only {listing(item.assets)}.")
            name = file_name(f"/{item.id}_{asset}.tif")
            link = Link(item.assets[asset], sign)
            remotes.append(Remote(link, name, ranges=True, versioned=True))
    return remotes, notes


def chosen(items: list[Item], route: StacRoute, year: int | None) -> list[Item]:
    """A search also gives other satellites, periods that reach into the year, and old versions."""
    newest = {
        re.sub(route.id_stamp or "$^", "", item.id): item
        for item in sorted(items, key=lambda item: item.id)
        if item.id.startswith(route.id_prefix) and year in (None, item.year)
    }
    return list(newest.values())


def _https(href: str, base: str) -> str:
    parts = urlsplit(href)
    if parts.scheme == "s3":
        return f"https://{parts.netloc}.s3.amazonaws.com{parts.path}"
    return urljoin(base, href)
