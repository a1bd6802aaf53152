"""`kind: raster`."""

from censusgrid.config.covariates import RasterCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.covariates.layers import Renderer
from censusgrid.retrieve.rasters import open_scenes
from censusgrid.retrieve.regrid import levels


def renderer(spec: RasterCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())

    def render(window: int) -> Floats:
        return levels(scenes, grid.frame(window))[None]

    return Renderer([""], "level", scenes[0].pixel_metres(grid.extent()), render)
