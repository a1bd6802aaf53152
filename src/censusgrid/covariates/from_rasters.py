"""The kinds of covariate that read rasters: levels, counts, classes, bands and terrain."""

from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from censusgrid.config.covariates import (
    ASPECTS,
    BandsCovariate,
    ClassesCovariate,
    CountCovariate,
    RasterCovariate,
    TerrainCovariate,
)
from censusgrid.core.arrays import Floats, block_sum, ratio
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas, latitude
from censusgrid.covariates.arithmetic import Formula
from censusgrid.covariates.classes import check_class_count
from censusgrid.covariates.stack import Renderer
from censusgrid.errors import InputError, listing
from censusgrid.io.rasters import Scene, open_scenes
from censusgrid.io.regrid import levels, pooled, shares, totals

_MAX_REFINEMENT = 3
_FLAT_DEGREES = 0.01


def draw_raster(spec: RasterCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())

    def render(window: int) -> Floats:
        return levels(scenes, grid.frame(window))[None]

    return Renderer([""], "level", scenes[0].pixel_metres(grid.extent()), render)


def draw_count(spec: CountCovariate, grid: Grid) -> Renderer:
    scenes = open_scenes(spec, grid.extent())

    def render(window: int) -> Floats:
        return totals(scenes, grid.frame(window))[0][None]

    return Renderer([""], "count", scenes[0].pixel_metres(grid.extent()), render)


def draw_classes(spec: ClassesCovariate, grid: Grid) -> Renderer:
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


@dataclass(frozen=True)
class _Computed(Scene):
    """A scene whose dates are worked out rather than read."""

    formula: Formula
    dates: dict[str, list[Scene]]

    def read_date(self, date: int, window: Window) -> Floats:
        values = {name: each[date % len(each)].read(window) for name, each in self.dates.items()}
        return self.formula(values, {})


def draw_bands(spec: BandsCovariate, grid: Grid) -> Renderer:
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


def draw_terrain(spec: TerrainCovariate, grid: Grid) -> Renderer:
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
