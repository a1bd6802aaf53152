"""Which files on which servers make up one year of a product."""

from typing import Any
from urllib.parse import urlencode

from censusgrid.config.catalogue import DataverseRoute, Extract
from censusgrid.config.downloads import file_name, public
from censusgrid.config.fields import undated
from censusgrid.errors import listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import Remote, remote_of_tile
from censusgrid.retrieve.geofabrik import geofabrik_remotes
from censusgrid.retrieve.tiling import tiles_under
from censusgrid.retrieve.web import FetchError, Link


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
                from censusgrid.retrieve.stac import stac_remotes

                return stac_remotes(route, extract.year, area, cache)
            case "dataverse":
                return [_dataverse(route, extract.year, cache)], []
            case "geofabrik":
                return geofabrik_remotes(route, extract.year, extract.region, area, cache)
    except KeyError as error:
        raise FetchError(f"{public(undated(route.url))} does not supply {error}.") from None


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
