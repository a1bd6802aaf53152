"""Thumbnails of the layers that the methods saw."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from censusgrid.core.arrays import Floats, Ints
from censusgrid.report.atlas import Atlas
from censusgrid.report.blocks import Gallery, Picture, Section
from censusgrid.report.maps import draw_image, draw_scale_bar, inch_axes
from censusgrid.report.press import FAINT, MARGIN, WIDE, Press, sheet
from censusgrid.report.rasters import block_sums, frame_of
from censusgrid.report.words import in_year, length, rough, shortened

_COLUMNS = 5
_PER_SHEET = 30
_MAX_LAYERS = 90
_PIXELS = 320
_LABEL_INCHES, _LEGEND_INCHES, _GAP_INCHES = 0.34, 0.3, 0.1
# It starts a little darker than the white outside the study area.
_RAMP = ListedColormap(colormaps["YlGnBu"](np.linspace(0.08, 1, 24)))

Band = tuple[str, str | Path, int]
"""A layer's name, file and place in it."""


def section(atlas: Atlas, press: Press) -> Section:
    results = atlas.results
    bands: list[Band] = []
    for path in results.covariates:
        with rasterio.open(path) as raster:
            bands += [(name, path, band) for band, name in enumerate(raster.descriptions, 1)]
    if not bands:
        text = f"The study has none, so only the census and any mask place the {results.variable}."
        return Section("covariates", "Covariates", [text])
    starts = range(0, min(len(bands), _MAX_LAYERS), _PER_SHEET)
    sheets = [
        Gallery([_sheet(atlas, press, page, bands[start : start + _PER_SHEET])])
        for page, start in enumerate(starts, 1)
    ]
    text = (
        f"The layers from which methods may learn where the {results.variable} lies, after gaps "
        "were filled. Look for one that is shifted, cut off or blank."
        + f" These are the first {_MAX_LAYERS} of {len(bands):,}."
        * (len(bands) > _MAX_LAYERS)
    )
    return Section("covariates", "Covariates", [text, *sheets])


def _sheet(atlas: Atlas, press: Press, page: int, bands: Sequence[Band]) -> Picture:
    results, grid = atlas.results, atlas.results.grid
    factor = math.ceil(max(grid.extent().shape) / _PIXELS)
    frame = frame_of(grid, factor * grid.finest)
    columns = min(max(len(bands), 3), _COLUMNS)
    pitch = (WIDE - 2 * MARGIN + _GAP_INCHES) / columns
    cell = (pitch - _GAP_INCHES) / max(frame.shape)
    row_height = frame.rows * cell + _LABEL_INCHES + _GAP_INCHES / 2
    top = math.ceil(len(bands) / columns) * row_height + _LEGEND_INCHES
    figure = sheet(WIDE, top)
    axes = inch_axes(figure)
    # Viewers smooth images, which would blur the cells of a small study.
    repeat = _PIXELS // max(frame.shape)
    for index, (name, path, band) in enumerate(bands):
        left, y = MARGIN + index % columns * pitch, top - index // columns * row_height
        sums, counts = block_sums(path, factor, band)
        image, span = _thumbnail(sums / counts)
        image = image.repeat(repeat, axis=0).repeat(repeat, axis=1)
        draw_image(axes, image, left, y - _LABEL_INCHES - frame.rows * cell, cell / repeat)
        axes.text(left, y - 0.17, shortened(name, int(pitch * 18)), size=7)
        axes.text(left, y - 0.29, span, size=6, color=FAINT)

    draw_scale_bar(axes, MARGIN, 0.08, frame.size * atlas.ground_metres / cell, 0.8)
    ramp = _RAMP(np.linspace(0, 1, 120), bytes=True)
    draw_image(axes, np.tile(ramp, (10, 1, 1)), WIDE - 1.65, 0.06, 0.01)
    axes.text(WIDE - 1.7, 0.08, "low", size=7, ha="right")
    axes.text(WIDE - 0.4, 0.08, "high", size=7)
    return press.print(
        figure,
        f"covariates-{page}",
        f"Covariates of {results.variable}{in_year(results.years[-1])}",
        f"Means over cells of {length(frame.size)}",
        "Each layer has its own scale, in its own unit, over the range under its name. "
        "Rarer values beyond it take the colour of the nearest end.",
    )


def _thumbnail(values: Floats) -> tuple[Ints, str]:
    """The image, and the range of its colours in words."""
    known = values[np.isfinite(values)]
    low = high = float(np.quantile(known, 0.01, method="lower"))
    # Sparse layers are mostly at their lowest value.
    if len(above := known[known > low]):
        high = float(np.quantile(above, 0.95))
    image = _RAMP((values - low) / ((high - low) or 1), bytes=True)
    image[np.isnan(values)] = 255
    return image, f"{rough(low, 3)} to {rough(high, 3)}" if high > low else rough(low, 3)
