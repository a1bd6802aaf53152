"""`kind: classes`, from a raster."""

import numpy as np

from censusgrid.config.covariates import ClassesCovariate
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.grid import Grid
from censusgrid.covariates.classes import check_class_count
from censusgrid.covariates.layers import Renderer
from censusgrid.errors import InputError
from censusgrid.retrieve.rasters import Scene, open_scenes
from censusgrid.retrieve.regrid import shares


def renderer(spec: ClassesCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())
    classes = spec.classes or {value: [value] for value in _values_present(spec, scenes, grid)}
    try:
        groups = [[float(value) for value in values] for values in classes.values()]
    except ValueError as error:
        raise InputError(f"The `classes` of a raster are numbers: {error}.") from None

    def render(window: int) -> Floats:
        return ratio(*shares(scenes, grid.frame(window), groups), otherwise=np.nan)

    return Renderer(list(classes), "share", scenes[0].pixel_metres(grid.extent()), render)


def _values_present(spec: ClassesCovariate, scenes: list[Scene], grid: Grid) -> list[str]:
    values = np.empty(0)
    for window in grid.windows:
        for scene in scenes:
            for _, pixels in scene.chunks(grid.frame(window)):
                values = np.union1d(values, pixels[np.isfinite(pixels)])
                check_class_count([f"{value:.10g}" for value in values[:1000]], spec)
    # A layer of no class is all gaps, which is reported as missing the study area.
    return [f"{value:.10g}" for value in values] or ["0"]
