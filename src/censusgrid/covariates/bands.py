"""`kind: bands`."""

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from censusgrid.config.covariates import BandsCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame, Grid
from censusgrid.covariates.arithmetic import Formula
from censusgrid.covariates.layers import Renderer
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.pooling import pooled
from censusgrid.retrieve.rasters import Scene, open_scenes
from censusgrid.retrieve.regrid import levels


@dataclass(frozen=True)
class _Computed(Scene):
    """A scene whose dates are worked out rather than read."""

    formula: Formula
    dates: dict[str, list[Scene]]

    def read_date(self, date: int, window: Window) -> Floats:
        values = {name: each[date % len(each)].read(window) for name, each in self.dates.items()}
        return self.formula(values, {})


def renderer(spec: BandsCovariate, grid: Grid) -> Renderer:
    formulas, extent = [Formula(text) for text in spec.formulas().values()], grid.extent()
    names = dict.fromkeys(name for formula in formulas for name in formula.names)
    bands = {name: open_scenes(spec.bands[name], extent) for name in names}
    for formula in formulas:
        if len({frozenset(scene.lattice for scene in bands[n]) for n in formula.names}) > 1:
            raise InputError(
                f"The bands {listing(formula.names)} do not have the same pixels and tiles. Make "
                "each a covariate of `kind: raster`, and combine them with `kind: formula`."
            )

    def layer(formula: Formula, frame: Frame) -> Floats:
        by_band = {name: _dates(bands[name], spec, frame) for name in formula.names}
        scenes = [
            _computed(spec, formula, {name: dates[lattice] for name, dates in by_band.items()})
            for lattice in by_band[formula.names[0]]
        ]
        return levels(scenes, frame) if scenes else np.full(frame.shape, np.nan)

    def render(window: int) -> Floats:
        return np.stack([layer(formula, grid.frame(window)) for formula in formulas])

    pixel = min(scenes[0].pixel_metres(extent) for scenes in bands.values())
    return Renderer(spec.layer_names(), "level", pixel, render)


def _dates(scenes: list[Scene], spec: BandsCovariate, frame: Frame) -> dict[object, list[Scene]]:
    """By tile. Without the covariate's `composite`, a band's own makes it one date."""
    if spec.composite:
        return {each.lattice: [replace(each, bands=[n]) for n in each.bands] for each in scenes}
    return {each.lattice: [each] for each in pooled(scenes, frame)}


def _computed(spec: BandsCovariate, formula: Formula, dates: dict[str, list[Scene]]) -> Scene:
    numbers = {len(scenes) for scenes in dates.values()}
    if len(numbers - {1}) > 1:
        counted = listing(f"{name} has {len(scenes)}" for name, scenes in dates.items())
        raise InputError(f"The dates of the bands cannot be paired: {counted}.")
    longest = max(dates.values(), key=len)
    source = longest[0].source.model_copy(update={"composite": spec.composite})
    bands, model = [scene.bands[0] for scene in longest], longest[0]
    lattice = model.crs, model.geographic, model.transform, model.shape
    return _Computed(source, bands, *lattice, formula, dates)
