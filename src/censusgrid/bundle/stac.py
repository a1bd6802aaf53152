"""A static STAC catalogue of the grids: a collection per method, and in it an item per year."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pystac
import rasterio
from pystac.extensions.projection import ProjectionExtension
from pystac.layout import TemplateLayoutStrategy
from rasterio.warp import transform_bounds

from censusgrid.config.publication import Publication
from censusgrid.publish.contents import Contents


def catalogue(contents: Contents, publication: Publication, results: Path) -> dict[str, str]:
    """The documents, by their names in the bundle."""
    description = publication.description or f"Grids of {contents.variable['name']}."
    root = pystac.Catalog(
        contents.name or "study", description, catalog_type=pystac.CatalogType.SELF_CONTAINED
    )
    root.add_link(pystac.Link("describedby", "../report.html", pystac.MediaType.HTML))
    root.add_children(
        _collection(contents, publication, each, results) for each in contents.methods
    )
    root.normalize_hrefs("/stac", TemplateLayoutStrategy(item_template="${id}.json"))
    return {
        each.self_href.removeprefix("/"): json.dumps(
            each.to_dict(include_self_link=False), indent=1, ensure_ascii=False
        )
        + "\n"
        for each in [root, *root.get_children(), *root.get_items(recursive=True)]
    }


def _collection(
    contents: Contents, publication: Publication, method: str, results: Path
) -> pystac.Collection:
    items = [_item(contents, method, year, results) for year in contents.years]
    role = "the published grids" if method == contents.methods[0] else "for comparison"
    authors = publication.authors or []
    collection = pystac.Collection(
        method,
        f"Grids of {contents.variable['name']} by the method {method}: {role}.",
        pystac.Extent.from_items(items),
        license=publication.licence or "other",
        providers=[pystac.Provider(each, roles=[pystac.ProviderRole.PRODUCER]) for each in authors],
    )
    collection.add_link(pystac.Link("license", "../../README.md", "text/markdown"))
    collection.add_items(items)
    return collection


def _item(contents: Contents, method: str, year: int, results: Path) -> pystac.Item:
    with rasterio.open(results / contents.grid(method, year, contents.resolutions[-1])) as grid:
        box = [round(each, 6) for each in transform_bounds(grid.crs, "EPSG:4326", *grid.bounds)]
        crs, tags = grid.crs, grid.tags()
    item = pystac.Item(
        f"{method}-{year}",
        footprint(*box),
        box,
        datetime=None,
        properties={f"censusgrid:{key}": tags[key] for key in ("counts", "note") if key in tags},
        # An item must have a time, so an undated census gets all of it.
        start_datetime=datetime(year or 1, 1, 1, tzinfo=UTC),
        end_datetime=datetime(year or 9999, 12, 31, 23, 59, 59, tzinfo=UTC),
    )
    # A code that merely resembles the CRS would misplace the grid.
    authority = crs.to_authority(confidence_threshold=100)
    ProjectionExtension.ext(item, add_if_missing=True).apply(
        code=authority and ":".join(authority), wkt2=crs.to_wkt(version="WKT2_2019")
    )
    for size in contents.resolutions:
        name = contents.grid(method, year, size)
        asset = pystac.Asset(f"../../{name}", media_type=pystac.MediaType.COG, roles=["data"])
        item.add_asset(f"{size}m", asset)
        with rasterio.open(results / name) as grid:
            projection = ProjectionExtension.ext(asset)
            projection.bbox, projection.shape = list(grid.bounds), list(grid.shape)
            projection.transform = list(grid.transform)[:6]
            asset.extra_fields |= {
                "gsd": size,
                "data_type": "float32",
                "nodata": "nan",
                "unit": contents.variable["unit"],
                "bands": [{"name": band} for band in grid.descriptions],
            }
    return item


def footprint(west: float, south: float, east: float, north: float) -> dict[str, Any]:
    """GeoJSON is cut at the antimeridian."""
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    polygons = [
        [[[left, south], [right, south], [right, north], [left, north], [left, south]]]
        for left, right in spans
    ]
    return {"type": "MultiPolygon", "coordinates": polygons}
