"""Build one covariate over a rectangle, cut into several windows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from pydantic import TypeAdapter

from builders.geodata import CRS, box, cells_of
from censusgrid.census.cutting import cut
from censusgrid.census.lattice import lay_grid
from censusgrid.census.polygons import Polygons
from censusgrid.config.census import GridSettings
from censusgrid.config.covariates import Covariate
from censusgrid.covariates.build import build_covariate
from censusgrid.covariates.stack import LayersInFile

AREA = box(0, 0, 2000, 1200)


@dataclass(frozen=True)
class Built:
    layers: dict[str, np.ndarray]
    """By their name within the covariate."""
    cells: np.ndarray
    notes: list[str]

    @property
    def values(self):
        (only,) = self.layers.values()
        return only

    @property
    def centres(self):
        centres = shapely.centroid(self.cells)
        return shapely.get_x(centres), shapely.get_y(centres)


def build(kind, path, area=AREA, grid_crs=CRS, window_cells=8, **settings):
    """Cells are 100 m wide."""
    spec = TypeAdapter(Covariate).validate_python({"kind": kind, "path": path, **settings})
    polygons = Polygons(np.array([area]), np.array([0]))
    grid = lay_grid(polygons.shapes, grid_crs, GridSettings(resolutions=[100]), window_cells)
    cuts = {window: cut(polygons, grid.frame(window)) for window in grid.windows}
    output = Path(spec.path[0]).parent / "built" / "covariate.tif"
    notes = build_covariate("it", spec, grid, [cuts], LayersInFile(output))
    with rasterio.open(output) as raster:
        names = [name.partition(".")[2] for name in raster.descriptions]
        layers = dict(zip(names, raster.read(out_dtype="float64"), strict=True))
    return Built(layers, cells_of(output), notes)
