"""A static STAC catalogue of the grids: a collection per method, and in it an item per year.

It uses no extension, so that it validates without the network. Each grid states its own CRS.
"""

import json
from pathlib import Path
from typing import Any

import rasterio
from rasterio.warp import transform_bounds

from censusgrid.config.publication import Publication
from censusgrid.publish.contents import Contents

CATALOGUE = "stac/catalog.json"
_COG = "image/tiff; application=geotiff; profile=cloud-optimized"
_ITEM = "application/geo+json"

Document = dict[str, Any]


def catalogue(contents: Contents, publication: Publication, results: Path) -> dict[str, str]:
    """The documents, by their names in the bundle."""
    documents = {CATALOGUE: _root(contents, publication)}
    for method in contents.methods:
        items = [_item(contents, method, year, results) for year in contents.years]
        documents |= {f"stac/{method}/{item['id']}.json": item for item in items}
        documents[f"stac/{method}/collection.json"] = _collection(
            contents, publication, method, items
        )
    return {
        name: json.dumps({"stac_version": "1.1.0", **document}, indent=1, ensure_ascii=False) + "\n"
        for name, document in documents.items()
    }


def _root(contents: Contents, publication: Publication) -> Document:
    return {
        "type": "Catalog",
        "id": contents.name or "study",
        "description": publication.description or f"Grids of {contents.variable['name']}.",
        "links": [
            _link("root", "./catalog.json"),
            _link("describedby", "../report.html", "text/html"),
            *(_link("child", f"./{method}/collection.json") for method in contents.methods),
        ],
    }


def _collection(
    contents: Contents, publication: Publication, method: str, items: list[Document]
) -> Document:
    role = "the published grids" if method == contents.methods[0] else "for comparison"
    interval = items[0]["properties"]["start_datetime"], items[-1]["properties"]["end_datetime"]
    return {
        "type": "Collection",
        "id": method,
        "description": f"Grids of {contents.variable['name']} by the method {method}: {role}.",
        "license": publication.licence or "other",
        "providers": [{"name": each, "roles": ["producer"]} for each in publication.authors or []],
        "extent": {"spatial": {"bbox": [items[0]["bbox"]]}, "temporal": {"interval": [interval]}},
        "links": [
            _link("root", "../catalog.json"),
            _link("parent", "../catalog.json"),
            _link("license", "../../README.md", "text/markdown"),
            *(_link("item", f"./{item['id']}.json", _ITEM) for item in items),
        ],
    }


def _item(contents: Contents, method: str, year: int, results: Path) -> Document:
    assets = {}
    for size in contents.resolutions:
        name = contents.grid(method, year, size)
        with rasterio.open(results / name) as grid:
            box = [round(each, 6) for each in transform_bounds(grid.crs, "EPSG:4326", *grid.bounds)]
            tags, bands = grid.tags(), grid.descriptions
        assets[f"{size}m"] = {
            "href": f"../../{name}",
            "type": _COG,
            "roles": ["data"],
            "gsd": size,
            "data_type": "float32",
            "nodata": "nan",
            "unit": contents.variable["unit"],
            "bands": [{"name": band} for band in bands],
        }
    return {
        "type": "Feature",
        "id": f"{method}-{year}",
        "collection": method,
        "bbox": box,
        "geometry": footprint(*box),
        "properties": {
            "datetime": None,
            # An item must have a time, so an undated census gets all of it.
            "start_datetime": f"{year or 1:04}-01-01T00:00:00Z",
            "end_datetime": f"{year or 9999:04}-12-31T23:59:59Z",
            **{f"censusgrid:{key}": tags[key] for key in ("counts", "note") if key in tags},
        },
        "assets": assets,
        "links": [
            _link("root", "../catalog.json"),
            _link("parent", "./collection.json"),
            _link("collection", "./collection.json"),
        ],
    }


def footprint(west: float, south: float, east: float, north: float) -> Document:
    """GeoJSON is cut at the antimeridian."""
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    polygons = [
        [[[left, south], [right, south], [right, north], [left, north], [left, south]]]
        for left, right in spans
    ]
    return {"type": "MultiPolygon", "coordinates": polygons}


def _link(relation: str, href: str, media_type: str = "application/json") -> Document:
    return {"rel": relation, "href": href, "type": media_type}
