"""The catalogue of outside products: where each lives, and how its files are read."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from censusgrid.config.downloads import WITHHELD, Url, uses_server
from censusgrid.config.fields import (
    Name,
    OneOrMore,
    RegularExpression,
    Section,
    Yearly,
    check_among,
)
from censusgrid.config.loading import merged, read_settings
from censusgrid.errors import listing
from censusgrid.layout import shipped


class Tiling(Section):
    """A lattice of square tiles."""

    size: PositiveFloat
    """A tile's edge, in the units of `crs`."""
    crs: str = "EPSG:4326"
    """The system in which tiles are square."""
    left: float = -180
    """Where the first column starts."""
    top: float = 90
    """Where the first row starts."""
    columns: PositiveInt | None = None
    """The number of columns, where the last is wider than the others."""
    corner: Literal["south_west", "north_west"] = "south_west"
    """The corner that `{ns}{lat}` and `{ew}{lon}` name."""
    gaps: list[RegularExpression] = Field(default_factory=list)
    """Regular expressions for the names of tiles that the product is known to lack."""
    index: Url | None = None
    """The publisher's list of tiles, as text. The product is known to lack the others."""
    name: str = "R{row}_C{column}"
    """How `gaps` and `index` spell a tile."""

    def lacks(self, name: str) -> bool:
        return any(re.fullmatch(gap, name) for gap in self.gaps)


class FileRoute(Section):
    """Rasters at URLs that follow from the year and the place."""

    by: Literal["file"]
    url: Yearly[Url]
    """May hold `{year}`, `{REGION}`, `{region}`, and a tile's corner or `{row}` and `{column}`."""
    tiling: Tiling | None = None
    """Without it, there is one file."""
    ranges: bool = False
    """Whether to ask for only the bytes of the study's window."""
    member: str | None = None
    """The name of the raster in a zip that holds several, with `{year}`."""
    fallback: Url | None = None
    """Like `url`, for the tiles in `tiling.gaps`."""

    def falls_back(self, tile: Mapping[str, Any]) -> bool:
        tiling = self.tiling
        return bool(self.fallback and tiling and tiling.lacks(tiling.name.format(**tile)))

    def url_with(self, values: Mapping[str, Any]) -> str:
        return str(self.fallback if self.falls_back(values) else self.url).format(**values)


class StacRoute(Section):
    """Rasters that a STAC search finds."""

    by: Literal["stac"]
    url: Url
    """The search endpoint."""
    collection: str
    """The collection's id."""
    assets: OneOrMore[str]
    """The asset to read, and that of its quality flags."""
    token: Url | None = None
    """The service that signs an asset of an `{account}` and a `{container}`."""
    id_prefix: str = ""
    """Keeps only items whose id starts like this."""
    id_stamp: str | None = None
    """A regular expression for the part of an id in which versions of one item differ."""
    periods: PositiveInt | None = None
    """How many items a tile has in a full year. Fewer are reported."""
    complete: bool = True
    """Whether it is an error if no item covers a unit."""


class DataverseRoute(Section):
    """A file of a Dataverse dataset."""

    by: Literal["dataverse"]
    url: Url
    """The API's root."""
    doi: str
    """The dataset."""
    label: str
    """The file's name, with `{year}`."""


class GeofabrikRoute(Section):
    """OpenStreetMap on 1 January, from the smallest extract that covers the study."""

    by: Literal["geofabrik"]
    url: Url
    """The index of extracts."""


Route = Annotated[
    FileRoute | StacRoute | DataverseRoute | GeofabrikRoute, Field(discriminator="by")
]


class Years(Section):
    """Evenly spaced years."""

    first: int
    last: int
    step: PositiveInt = 1


class Product(Section):
    """What `source` can name."""

    title: str
    """The publisher's name for it."""
    licence: str | None = None
    """Its terms."""
    years: Years | None = None
    """Without them, it does not change."""
    route: Route | None = None
    """How it is downloaded. Without one, the user brings the files."""
    part_of: Name | None = None
    """The product whose download holds this one."""
    reads: str = "*.tif"
    """Which of the downloaded files are read. Empty if only its parts can be used."""
    preset: dict[str, Any] = Field(default_factory=dict)
    """Defaults for the section that names the product. Those it has no key for are left out."""

    def needs_region(self) -> bool:
        return self.route is not None and "{region}" in str(self.route.url).lower()


class Extract(Section):
    """One year of a product, cut to the study area."""

    name: str
    year: int | None
    region: str | None
    route: Route
    licence: str | None = Field(default=None, exclude=True)

    def key(self) -> str:
        return "-".join(
            re.sub(r"\W", "_", str(part)) for part in (self.name, self.region, self.year) if part
        )

    def placeholders(self) -> dict[str, Any]:
        region = quote(self.region or "", safe="")
        return {"year": self.year, "region": region.lower(), "REGION": region.upper()}


class Catalogue(Section):
    """The shipped file, with a study's changes."""

    servers: dict[str, Url]
    """What `{name}` stands for at the start of a URL."""
    products: dict[Name, Product]
    """By the name that `source` takes."""
    sets: dict[Name, dict[Name, dict[str, Any]]]
    """Ready-made `covariates`."""

    def product(self, name: object) -> Product:
        if not isinstance(name, str) or name not in self.products:
            raise ValueError(f"no source {name!r}; there are {listing(self.products, 100)}")
        return self.products[name]

    def extracts(self, name: str, region: str | None) -> list[Extract]:
        """One for each year that the product has."""
        name = self.product(name).part_of or name
        product = self.product(name)
        if (route := product.route) is None:
            raise ValueError(f"{product.title} cannot be downloaded here: set `path` to its files")
        if not region and product.needs_region():
            raise ValueError(f"{product.title} comes by country: set `region`, as in `region: KEN`")
        span = product.years
        years = range(span.first, span.last + 1, span.step) if span else [None]
        common: dict[str, Any] = {"name": name, "region": region, "licence": product.licence}
        return [Extract(year=year, route=route.at(year or 0), **common) for year in years]


def load_catalogue(changes: Mapping[str, Any]) -> Catalogue:
    original = read_settings(shipped("config") / "catalogue.yaml")
    settings = merged(original, changes)
    # This key only holds what the products refer to by YAML anchors.
    del settings["shared"]
    try:
        servers = Catalogue(servers=settings["servers"], products={}, sets={}).servers
        catalogue = Catalogue.model_validate(_with_servers(settings, servers))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise ValueError(f"catalogue.{key}: {problem['msg']}") from None
    # A server that no URL starts with is misspelt, unless a bundle's config withholds both.
    used = [name for name in servers if name in original["servers"] or uses_server(changes, name)]
    stated = [name for name, url in servers.items() if url != WITHHELD]
    check_among("catalogue.servers", "URL uses the server", stated, used)
    return catalogue


def _with_servers(value: Any, servers: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_servers(each, servers) for key, each in value.items()}
    if isinstance(value, str) and (start := re.match(r"\{(\w+)\}", value)) and start[1] in servers:
        return servers[start[1]].rstrip("/") + value[start.end() :]
    return value
