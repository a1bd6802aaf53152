"""A town of 4 by 3 km in four units, on which tests build covariates."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from censusgrid.config.study import Study
from censusgrid.pipeline import prepare

CRS = "EPSG:3035"
LEFT, BOTTOM, RIGHT, TOP = 4_000_000, 3_000_000, 4_004_000, 3_003_000
SHAPE = 30, 40
PEOPLE = [60_000, 300, 3_000, 12_000]


class Town:
    """Places are metres from the south-west corner. Units are strips of 1 km, from the west."""

    def __init__(self, folder):
        self.folder = folder
        self.random = np.random.default_rng(0)
        strips = [shapely.box(x, 0, x + 1000, 3000) for x in range(0, 4000, 1000)]
        self.vector("units", strips, unit=list("abcd"), district=list("wwee"), people=PEOPLE)

    def vector(self, name, shapes, **columns):
        placed = shapely.transform(
            np.array(shapes, object), lambda xy: xy + np.array([LEFT, BOTTOM])
        )
        gpd.GeoDataFrame(columns, geometry=placed, crs=CRS).to_parquet(
            self.folder / f"{name}.parquet"
        )
        return f"{name}.parquet"

    def raster(self, name, values):
        """Over the whole town, in pixels of the size that their number gives."""
        bands = np.asarray(values, np.float32).reshape(-1, *np.shape(values)[-2:])
        count, height, width = bands.shape
        transform = rasterio.Affine(4000 / width, 0, LEFT, 0, -3000 / height, TOP)
        with rasterio.open(
            self.folder / f"{name}.tif",
            "w",
            "GTiff",
            width,
            height,
            count,
            CRS,
            transform,
            "float32",
        ) as file:
            file.write(bands)
        return f"{name}.tif"

    def given(self, **layers):
        """Covariates with these values, which the methods do not see."""
        return {
            name: {"kind": "raster", "path": self.raster(name, values), "intermediate": True}
            for name, values in layers.items()
        }

    def settings(self, covariates, **more):
        levels = [
            {"name": "district", "id": "district"},
            {"name": "unit", "id": "unit", "counts": {"value": "people"}},
        ]
        return {
            "years": [2020],
            "grid": {"crs": CRS, "resolutions": [100]},
            "census": {"boundaries": "units.parquet", "levels": levels},
            "covariates": covariates,
        } | more

    def study(self, covariates, **more):
        settings = self.settings(covariates, **more)
        return Study.model_validate(settings, context={"folder": self.folder})

    def prepare(self, covariates, **more):
        """In six windows, so that any seam between them shows against the expected values."""
        return prepare(self.study(covariates, **more), self.folder, window_cells=16)

    def layers(self, covariates):
        year = self.prepare(covariates).years[2020]
        return read_all(year.covariates, year.partition.grid)


def read_all(stack, grid):
    return dict(zip(stack.layers, stack.read(grid.extent(), list(stack.layers)), strict=True))


def centres():
    """x and y of every cell."""
    return np.meshgrid(np.arange(50, 4000, 100), np.arange(2950, 0, -100))
