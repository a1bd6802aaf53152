"""`kind: bands`."""

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from censusgrid.config.covariates import Band, BandsCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame, Grid
from censusgrid.covariates.arithmetic import Formula
from censusgrid.covariates.layers import Renderer
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.rasters import Scene, open_scenes
from censusgrid.retrieve.regrid import levels


@dataclass(frozen=True)
class _Computed(Scene):
    """A scene whose dates are worked out rather than read."""

    formula: Formula
    specs: dict[str, Band]
    dates: dict[str, list[Scene]]

    def read_date(self, date: int, window: Window) -> Floats:
        values = {}
        for name, scenes in self.dates.items():
            band = self.specs[name]
            values[name] = scenes[date % len(scenes)].read(window) * band.scale + band.offset
        return self.formula(values, {})


def renderer(spec: BandsCovariate, grid: Grid) -> Renderer:
    layers = [_scenes(spec, Formula(text), grid.extent()) for text in spec.formulas().values()]

    def render(window: int) -> Floats:
        return np.stack([levels(scenes, grid.frame(window)) for scenes in layers])

    pixel = min(scenes[0].pixel_metres(grid.extent()) for scenes in layers)
    return Renderer(spec.layer_names(), "level", pixel, render)


def _scenes(spec: BandsCovariate, formula: Formula, extent: Frame) -> list[Scene]:
    by_band = {name: _dates(spec.bands[name], spec, extent) for name in formula.names}
    if len({frozenset(lattices) for lattices in by_band.values()}) > 1:
        raise InputError(
            f"The bands {listing(by_band)} do not have the same pixels and tiles. Make each a "
            "covariate of `kind: raster`, and combine them with `kind: formula`."
        )
    return [
        _computed(spec, formula, {name: dates[lattice] for name, dates in by_band.items()})
        for lattice in by_band[formula.names[0]]
    ]


def _dates(band: Band, spec: BandsCovariate, extent: Frame) -> dict[object, list[Scene]]:
    """By tile. Without the covariate's `composite`, a band's own makes it one date."""
    return {
        (scene.crs, scene.transform, scene.shape): (
            [replace(scene, bands=[date]) for date in scene.bands] if spec.composite else [scene]
        )
        for scene in open_scenes(band, extent)
    }


def _computed(spec: BandsCovariate, formula: Formula, dates: dict[str, list[Scene]]) -> Scene:
    numbers = {len(scenes) for scenes in dates.values()}
    if len(numbers - {1}) > 1:
        counted = listing(f"{name} has {len(scenes)}" for name, scenes in dates.items())
        raise InputError(f"The dates of the bands cannot be paired: {counted}.")
    longest = max(dates.values(), key=len)
    source = longest[0].source.model_copy(update={"composite": spec.composite})
    model = replace(longest[0], source=source, bands=[scene.bands[0] for scene in longest])
    return _Computed(**vars(model), formula=formula, specs=spec.bands, dates=dates)
