"""`kind: count`."""

from censusgrid.config.covariates import CountCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.covariates.layers import Renderer
from censusgrid.retrieve.rasters import open_scenes
from censusgrid.retrieve.regrid import totals


def renderer(spec: CountCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())

    def render(window: int) -> Floats:
        return totals(scenes, grid.frame(window))[0][None]

    return Renderer([""], "count", scenes[0].pixel_metres(grid.extent()), render)
