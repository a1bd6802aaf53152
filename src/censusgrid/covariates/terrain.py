"""`kind: terrain`."""

import numpy as np

from censusgrid.config.covariates import ASPECTS, TerrainCovariate
from censusgrid.core.arrays import Floats, block_sum, ratio
from censusgrid.core.grid import Grid
from censusgrid.core.ground import cell_areas, latitude
from censusgrid.covariates.layers import Renderer
from censusgrid.retrieve.rasters import open_scenes
from censusgrid.retrieve.regrid import levels

_MAX_REFINEMENT = 3
_FLAT_DEGREES = 0.01


def renderer(spec: TerrainCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())
    pixel = scenes[0].pixel_metres(grid.extent())
    # Slopes flatten when measured over long distances, so they are taken near the source's scale.
    factor = int(np.clip(round(grid.finest / pixel), 1, _MAX_REFINEMENT))
    sectors = ASPECTS
    if latitude(grid.extent()) < 0:
        sectors = ["sunny", "semi_shady", "shady", "semi_sunny"]
    names = spec.layer_names()

    def render(window: int) -> Floats:
        frame = grid.frame(window).refined(factor)
        heights = levels(scenes, frame.padded(1))
        spacing = 1000 * np.sqrt(cell_areas(frame))
        southward, eastward = _rise(heights) / spacing, _rise(heights.T).T / spacing
        elevation = heights[1:-1, 1:-1]
        slope = np.degrees(np.arctan(np.hypot(southward, eastward)))
        layers = {"elevation": elevation, "slope": slope, "gentle": slope <= spec.gentle_slope}
        if "aspect" in spec.layers:
            downhill = np.degrees(np.arctan2(-eastward, southward))
            sector = np.where(slope > _FLAT_DEGREES, (downhill + 45) % 360 // 90, -1)
            layers |= {name: sector == index for index, name in enumerate(sectors)}
        known = np.isfinite(elevation)
        sums = np.stack([block_sum(np.where(known, layers[name], 0), factor) for name in names])
        return ratio(sums, block_sum(known, factor), otherwise=np.nan)

    return Renderer(names, "level", pixel, render)


def _rise(heights: Floats) -> Floats:
    """Change per row inside the halo: centred, or one-sided beside a gap."""
    steps = np.diff(heights[:, 1:-1], axis=0)
    known = np.isfinite(steps).astype(np.float64)
    steps = np.nan_to_num(steps)
    return ratio(steps[1:] + steps[:-1], known[1:] + known[:-1])
