"""A row of 100 m streets in two districts, small enough to work out by hand."""

import rasterio

from builders.geodata import CRS, box, write_features
from builders.studies import prepare_settings


def write_strip(path, edges=(0, 100, 200, 300, 400), streets="abcd", districts="WWEE"):
    shapes = [box(edges[at], 0, edges[at + 1], 100) for at in range(len(streets))]
    write_features(path, shapes, {"street": list(streets), "district": list(districts)})


def strip_settings(folder, tables, census=None, **settings):
    """`tables` holds, by level, the text of its table and the keys of its `counts`."""
    write_strip(folder / "strip.gpkg")
    levels = [{"name": name, "id": name} for name in ("district", "street")]
    for level in levels:
        if level["name"] in tables:
            text, keys = tables[level["name"]]
            path = folder / f"{level['name']}.csv"
            path.write_text(text.replace(" ", "\n"), encoding="utf-8")
            level["counts"] = {"path": path.name, **keys}
    return {
        "census": {"boundaries": "strip.gpkg", "levels": levels, **(census or {})},
        "grid": {"crs": CRS, "resolutions": [200, 100]},
        "methods": ["areal"],
        **settings,
    }


def strip_grids(folder, tables, census=None, **settings):
    """By year, the path of the 100 m grid and the census."""
    prepared = prepare_settings(folder, strip_settings(folder, tables, census, **settings))
    written = prepared.write(prepared.study.methods[0])
    return {year: (paths[100], prepared.years[year].census) for year, paths in written.items()}


def strip_bands(path):
    """A row per band and a column per cell."""
    with rasterio.open(path) as raster:
        return raster.read()[:, -1]
