"""Which files on which servers make up one year of a product."""

from urllib.parse import quote, urlencode

from censusgrid.config.catalogue import DataverseRoute, Extract, FileRoute
from censusgrid.config.downloads import file_name, public
from censusgrid.config.fields import undated
from censusgrid.errors import listing
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import Remote
from censusgrid.retrieve.geofabrik import geofabrik_remotes
from censusgrid.retrieve.stac import stac_remotes
from censusgrid.retrieve.tiling import tiles_under
from censusgrid.retrieve.web import FetchError, Link


def locate(extract: Extract, area: Area, cache: Cache) -> tuple[list[Remote], list[str]]:
    """The files, and notes on what they lack."""
    route = extract.route
    try:
        match route.by:
            case "file":
                return _files(route, extract, area), []
            case "stac":
                return stac_remotes(route, extract.year, area, cache)
            case "dataverse":
                return [_dataverse(route, extract.year, cache)], []
            case "geofabrik":
                return geofabrik_remotes(route, extract.year, extract.region, area, cache)
    except KeyError as error:
        raise FetchError(f"{public(undated(route.url))} does not supply {error}.") from None


def _files(route: FileRoute, extract: Extract, area: Area) -> list[Remote]:
    region = quote(extract.region or "", safe="")
    values = {"year": extract.year, "region": region.lower(), "REGION": region.upper()}
    tiles = tiles_under(area, route.tiling) if route.tiling else [{}]
    urls = [undated(route.url).format(**values, **tile) for tile in tiles]
    member, optional = route.member and route.member.format(**values), route.tiling is not None
    return [
        Remote(Link(url), file_name(url), ranges=route.ranges, optional=optional, member=member)
        for url in urls
    ]


def _dataverse(route: DataverseRoute, year: int | None, cache: Cache) -> Remote:
    """Ids change when a file is replaced, so it is found by its label."""
    url = f"{route.url}/datasets/:persistentId/?{urlencode({'persistentId': route.doi})}"
    listed = cache.answer(url)["data"]["latestVersion"]["files"]
    files, label = (
        {each["label"]: each["dataFile"] for each in listed},
        route.label.format(year=year),
    )
    if label not in files:
        raise FetchError(f"{route.doi} has no file {label}, only {listing(sorted(files))}.")
    link = Link(f"{route.url}/access/datafile/{files[label]['id']}")
    return Remote(link, file_name(f"/{label}"), md5=files[label].get("md5"))
