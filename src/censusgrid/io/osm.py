"""OpenStreetMap by theme, alike from a `.osm.pbf` and from Geofabrik's zip of shapefiles."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from censusgrid.core.formats import is_pbf
from censusgrid.errors import InputError
from censusgrid.io.ogr import check_pbf, read_layer

_COLUMNS = str(Path(__file__).with_name("osmconf.ini"))
_SHOP_CODES = (2500, 2599)
# Geofabrik numbers these amenities among the shops.
_NO_SHOPS = "vending|car_wash|car_rental|car_sharing|bicycle_rental"
_METRES = r"^\s*(\d+(?:\.\d+)?)\s*m?\s*$"


@dataclass(frozen=True)
class Theme:
    """Features with a class in the column `fclass`, named as Geofabrik names it."""

    layers: list[str]
    shapefiles: list[str]
    tags: dict[str, list[str] | None]
    """A feature's class is the value of the first of these that it has. None admits any."""
    renamed: dict[str, str] = field(default_factory=dict)

    def classes(self) -> list[str] | None:
        values = [value for each in self.tags.values() for value in each or []]
        listed = [self.renamed.get(value, value) for value in values]
        return None if None in self.tags.values() else listed


THEMES = {
    "roads": Theme(["lines"], ["roads"], {"highway": None}),
    "railways": Theme(
        ["lines"],
        ["railways"],
        {"railway": ["rail", "light_rail", "subway", "tram", "monorail", "narrow_gauge"]},
    ),
    "stops": Theme(
        ["points", "multipolygons"],
        ["transport", "transport_a"],
        {
            "railway": ["station", "halt", "tram_stop"],
            "highway": ["bus_stop"],
            "amenity": ["bus_station"],
        },
        {"station": "railway_station", "halt": "railway_halt"},
    ),
    "pois": Theme(
        ["points", "multipolygons"],
        ["pois", "pois_a", "pofw", "pofw_a"],
        dict.fromkeys(["amenity", "shop", "office", "tourism", "leisure"]),
    ),
    "buildings": Theme(["multipolygons"], ["buildings_a"], {"building": None}),
    "water": Theme(
        ["multipolygons"],
        ["water_a"],
        {
            "natural": ["water"],
            "waterway": ["riverbank", "river", "dock"],
            "landuse": ["reservoir"],
        },
    ),
}


def read_pbf(path: str, layer: str) -> Iterator[gpd.GeoDataFrame]:
    yield from read_layer(path, layer, CONFIG_FILE=_COLUMNS)
    check_pbf(path)


def themes_in(path: str, layers: Sequence[str]) -> list[str]:
    return [
        name
        for name, theme in THEMES.items()
        if is_pbf(path) or _shapefile(theme.shapefiles[0]) in layers
    ]


def layers_behind(name: str) -> list[str]:
    """The shapefiles that a layer or a theme of this name may be read from."""
    return [name, *map(_shapefile, THEMES[name].shapefiles if name in THEMES else [])]


def read_theme(path: str, name: str, layers: Sequence[str]) -> Iterator[gpd.GeoDataFrame]:
    """`layers` are those of the file."""
    if is_pbf(path):
        yield from (batch for _, batch in _from_pbf(path, {name: THEMES[name]}))
        return
    theme = THEMES[name]
    for layer in filter(layers.__contains__, map(_shapefile, theme.shapefiles)):
        for batch in read_layer(path, layer):
            classes = batch["type"].fillna("yes") if name == "buildings" else batch["fclass"]
            is_shop = batch["code"].between(*_SHOP_CODES) & ~classes.str.match(_NO_SHOPS)
            classes = classes.mask(is_shop, "shop")
            if "pofw" in layer:
                classes[:] = "place_of_worship"
            if wanted := theme.classes():
                classes = classes.where(classes.isin(wanted))
            if classes.notna().any():
                yield _features(name, batch, classes)


def write_themes(path: Path, boxes: Sequence[Sequence[float]], folder: Path) -> None:
    """The features in the boxes, as numbered GeoParquet files, of which every theme has one."""
    written: Counter[str] = Counter()
    within = shapely.union_all([shapely.box(*box) for box in boxes])
    try:
        for name, batch in _from_pbf(str(path), THEMES, mask=within):
            batch.to_parquet(folder / f"{name}-{written[name]:05}.parquet", index=False)
            written[name] += 1
    except (DataSourceError, DataLayerError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    for name in THEMES.keys() - written.keys():
        gpd.GeoDataFrame(geometry=[], crs=4326).to_parquet(folder / f"{name}-00000.parquet")


def _shapefile(name: str) -> str:
    return f"gis_osm_{name}_free_1"


def _from_pbf(
    path: str, themes: Mapping[str, Theme], **options: Any
) -> Iterator[tuple[str, gpd.GeoDataFrame]]:
    """Each layer costs a pass over the file, so themes share them."""
    for layer in dict.fromkeys(layer for theme in themes.values() for layer in theme.layers):
        here = {name: theme for name, theme in themes.items() if layer in theme.layers}
        tagged = (f'"{tag}" IS NOT NULL' for theme in here.values() for tag in theme.tags)
        for batch in read_layer(
            path, layer, CONFIG_FILE=_COLUMNS, where=" OR ".join(tagged), **options
        ):
            for name in here:
                classes = _classes(batch, name)
                if classes.notna().any():
                    yield name, _features(name, batch, classes)
    check_pbf(path)


def _classes(batch: gpd.GeoDataFrame, name: str) -> pd.Series:
    theme = THEMES[name]
    classes = pd.Series(None, index=batch.index, dtype=object)
    for tag, wanted in theme.tags.items():
        values = batch[tag].astype(object)
        values = values.where(values.isin(wanted) if wanted else values != "no")
        if tag in ("shop", "office"):
            values = values.mask(values.notna(), tag).mask(values == "vacant")
        classes = classes.where(classes.notna(), values)
    if name == "roads":
        for tag, way in [("bicycle", "cycleway"), ("foot", "footway")]:
            classes = classes.mask((classes == "path") & (batch[tag] == "designated"), way)
    if name == "water":
        # People may live in a dry riverbed.
        classes = classes.mask(batch["intermittent"] == "yes")
    return classes.replace(theme.renamed)


def _features(name: str, batch: gpd.GeoDataFrame, classes: pd.Series) -> gpd.GeoDataFrame:
    batch = batch[classes.notna()]
    shapes = batch.geometry
    if "points" in THEMES[name].layers:
        shapes = gpd.GeoSeries(shapely.centroid(shapes.to_numpy()), batch.index, crs=batch.crs)
    columns = {"fclass": classes.dropna().astype(str)}
    if name == "buildings":
        texts = batch.reindex(columns=["height", "building_levels"]).astype(str)
        columns["height"], columns["floors"] = (
            texts[tag].str.extract(_METRES)[0].astype(float) for tag in texts
        )
    return gpd.GeoDataFrame(columns, geometry=shapes).reset_index(drop=True)
