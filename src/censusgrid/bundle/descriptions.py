"""What describes a bundle's results: README, config, versions, QGIS styles and STAC catalogue."""

import io
import json
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib import metadata
from itertools import pairwise, product
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyproj
import pystac
import rasterio
import shapely
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pystac.extensions.projection import ProjectionExtension
from pystac.layout import TemplateLayoutStrategy
from rasterio.warp import transform_bounds
from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from censusgrid.config.downloads import WITHHELD
from censusgrid.config.outputs import Publication
from censusgrid.core.arrays import Floats
from censusgrid.io.contents import Contents
from censusgrid.outputs.scales import density_scale

_MEANINGS = {
    "grids": "`{method}/{year}/{cell size}m.tif`, each with a style that QGIS applies by itself",
    "tables": "Accuracy, each unit's total, the inputs' checksums, and notes on what was repaired",
    "figures": "The report's figures, for print",
    "exports": "The published grids in whole numbers, and tables of the cells that are not empty",
    "outlines": "The study area, for totals over other areas with `censusgrid zonal`",
    "compare": "Differences from other products",
    "sdg": "SDG indicator 11.3.1 per cell and per unit",
    "coefficients": "The regressions' intercepts and slopes",
    "uncorrected": "The models' densities per km², which do not keep the census counts",
    "stac": "A STAC catalogue of the grids",
    "config.yaml": "Every setting of the run",
    "versions.txt": "The software that made the results",
    "SHA256SUMS": "Checksums, for `sha256sum -c SHA256SUMS`",
}
_HOW_TO_SUPPLY = f"""\
# {WITHHELD} stands for a URL that was not published.
# Put your own URL in its place, or put the file with that sha256 in a folder and name the folder
# in the environment variable CENSUSGRID_MIRROR. A sha256 of zeros marks a file that was not read.
"""
_NEVER_READ = "0" * 64
TEMPLATES = Environment(
    loader=PackageLoader("censusgrid.bundle", "assets"),
    autoescape=select_autoescape(["qml.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_EXTRAS = ("", "cubist", "modis")
_SAMPLE_EDGE = 1000


def _plain(text: str) -> str:
    """Markdown shows it as typed, with no tag, link or new block."""
    return re.sub(r"[\\<\[`*]|^[#>|+=-]", r"\\\g<0>", " ".join(text.split()))


TEMPLATES.filters["plain"] = _plain


def readme(
    contents: Contents, publication: Publication, names: Iterable[str], simulated: bool
) -> str:
    present = {PurePosixPath(name).parts[0] for name in names}
    return TEMPLATES.get_template("README.md.j2").render(
        contents=contents,
        publication=publication,
        simulated=simulated,
        version=metadata.version("censusgrid"),
        files={name: meaning for name, meaning in _MEANINGS.items() if name in present},
    )


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        """A config is refused for a bare ideographic space, with which Chinese prose starts."""
        odd_space = re.search(r"[^\S ]", text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if odd_space else None)


_Representer.add_representer(str, _Representer.represent_text)


def config(settings: Mapping[str, Any], checksums: Mapping[str, str] | None = None) -> str:
    """`checksums` are those of the files that were downloaded, by URL."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.Representer, writer.default_flow_style, writer.width = _Representer, False, sys.maxsize
    # The order of classes is that of the bands, which the methods' random draws depend on.
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(_pinned(settings, checksums or {}), text)
    return _HOW_TO_SUPPLY * (WITHHELD in text.getvalue()) + text.getvalue()


def _pinned(value: Any, checksums: Mapping[str, str]) -> Any:
    """With a `sha256` beside each withheld `url`, which is all that says which file it was."""

    def of_urls(urls: Any) -> Any:
        if isinstance(urls, dict):
            return {year: of_urls(each) for year, each in urls.items()}
        return [checksums.get(url, _NEVER_READ) for url in urls]

    if isinstance(value, list):
        return [_pinned(each, checksums) for each in value]
    if not isinstance(value, dict):
        return value
    pinned: dict[Any, Any] = {}
    for key, each in value.items():
        pinned.setdefault(key, _pinned(each, checksums))
        if key == "url" and _lists_withheld(each):
            pinned["sha256"] = value.get("sha256") or of_urls(each)
    return pinned


def _lists_withheld(urls: Any) -> bool:
    if isinstance(urls, dict):
        return any(_lists_withheld(each) for year, each in urls.items() if isinstance(year, int))
    return isinstance(urls, list) and any(str(url).startswith(WITHHELD) for url in urls)


def versions() -> str:
    native = {
        "Python": platform.python_version(),
        "GDAL": rasterio.__gdal_version__,
        "PROJ": pyproj.proj_version_str,
        "GEOS": shapely.geos_version_string,
    }
    lines = [f"# {name} {version}" for name, version in native.items()]
    lines += [f"{name}=={version}" for name, version in sorted(_packages().items())]
    return "\n".join([*lines, ""])


def _packages() -> dict[str, str]:
    """censusgrid and what it needs. What else is installed is the user's own affair."""
    installed = {canonicalize_name(each.name): each for each in metadata.distributions()}
    found: dict[str, str] = {}
    pending = ["censusgrid"]
    while pending:
        name = canonicalize_name(pending.pop())
        if name in found or name not in installed:
            continue
        found[name] = installed[name].version
        extras = _EXTRAS if name == "censusgrid" else [""]
        pending += [
            needed.name
            for needed in map(Requirement, installed[name].requires or [])
            if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in extras)
        ]
    return found


def styles(contents: Contents, results: Path) -> dict[str, str]:
    """Years and methods share their classes, so that their maps can be compared."""
    by_name = {}
    for size in contents.resolutions:
        published = (contents.grid(contents.methods[0], year, size) for year in contents.years)
        text = _style((results / name for name in published), contents.variable["unit"])
        for method, year in product(contents.methods, contents.years):
            by_name[contents.grid(method, year, size).removesuffix(".tif") + ".qml"] = text
    return by_name


def _style(grids: Iterable[Path], unit: str) -> str:
    """In the report's colours, with classes that suit all these grids of one resolution."""
    scale = density_scale(f"{unit} per cell", np.concatenate(list(map(_sample, grids))))
    edges = scale.labels()
    labels = [f"up to {edges[0]}", *map(" to ".join, pairwise(edges))]
    labels.append(f"over {edges[-1]} {scale.title}")
    classes = [
        (0, scale.grey, "0"),
        *zip([*scale.edges, "inf"], scale.colours, labels, strict=True),
    ]
    return TEMPLATES.get_template("style.qml.j2").render(classes=classes, top=scale.edges[-1])


def _sample(path: Path) -> Floats:
    with rasterio.open(path) as grid:
        shape = tuple(min(edge, _SAMPLE_EDGE) for edge in grid.shape)
        return grid.read(1, out_shape=shape).ravel()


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
