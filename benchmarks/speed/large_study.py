"""A generated country of any size, written as raw files: units, counts, buildings and a mask."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window
from scipy import ndimage

# Pixels of three arc-seconds, so that everything must be reprojected, as real downloads are.
_PIXEL_DEGREES = 1 / 1200
_WEST, _NORTH = 14.0, 7.0
_BLOCK = 512
_TOWN_PIXELS = 16
_CONFIG = """\
name: generated
years: [2020]
census:
  boundaries: units.gpkg
  levels:
    - {name: region, id: region}
    - {name: district, id: id, counts: {value: people}}
mask: {path: water.tif}
covariates:
  buildings: {kind: count, path: buildings.tif}
"""


def write_study(folder: Path, cells: float, units: int, seed: int = 0) -> Path:
    """A disc of about `cells` hectares."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    radius = np.sqrt(cells / np.pi) * 100 / 111_000
    blocks = int(np.ceil(2 * radius / _PIXEL_DEGREES / _BLOCK))
    towns = ndimage.gaussian_filter(random.normal(size=[blocks * _BLOCK // _TOWN_PIXELS] * 2), 1.5)
    towns /= towns.std()
    _write_rasters(folder, towns, blocks, random)

    centre = np.array([_WEST + radius, _NORTH - radius])
    angle, reach = random.uniform(0, 2 * np.pi, units), random.random(units)
    seeds = centre + radius * np.sqrt(reach)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    disc = shapely.Point(centre).buffer(radius, 256)
    cut = shapely.voronoi_polygons(shapely.MultiPoint(seeds), extend_to=disc, ordered=True)
    shapes = shapely.segmentize(shapely.intersection(shapely.get_parts(cut), disc), 0.007)
    column, row = (abs(seeds - (_WEST, _NORTH)) / _PIXEL_DEGREES // _TOWN_PIXELS).astype(int).T
    people = (
        2e6 * shapely.area(shapes) * np.exp(towns[row, column] / 2 + random.normal(0, 0.3, units))
    )
    region = np.unique(seeds // 0.5, axis=0, return_inverse=True)[1]
    table = {"id": range(units), "region": region, "people": people.round()}
    gpd.GeoDataFrame(table, geometry=shapes, crs=4326).to_file(folder / "units.gpkg")
    (folder / "config.yaml").write_text(_CONFIG)
    return folder / "config.yaml"


def _write_rasters(
    folder: Path, towns: np.ndarray, blocks: int, random: np.random.Generator
) -> None:
    profile = {
        **dict.fromkeys(["width", "height"], blocks * _BLOCK),
        "count": 1,
        "dtype": "uint8",
        "crs": "EPSG:4326",
        "transform": rasterio.Affine(_PIXEL_DEGREES, 0, _WEST, 0, -_PIXEL_DEGREES, _NORTH),
        "tiled": True,
        "compress": "zstd",
        "zstd_level": 1,
    }
    edge = _BLOCK // _TOWN_PIXELS
    with (
        rasterio.open(folder / "buildings.tif", "w", **profile) as buildings,
        rasterio.open(folder / "water.tif", "w", **profile) as water,
    ):
        for row, column in np.ndindex(blocks, blocks):
            part = towns[row * edge : (row + 1) * edge, column * edge : (column + 1) * edge]
            level = np.kron(part, np.ones((_TOWN_PIXELS, _TOWN_PIXELS)))
            window = Window(column * _BLOCK, row * _BLOCK, _BLOCK, _BLOCK)
            buildings.write(
                random.poisson(8 * (level - 0.9).clip(0)).astype("uint8"), 1, window=window
            )
            water.write((level < -2).astype("uint8"), 1, window=window)
