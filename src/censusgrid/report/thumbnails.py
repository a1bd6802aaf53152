"""Sheets of small maps, each on a scale of its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from censusgrid.core.arrays import Floats, Ints
from censusgrid.report.figure_writer import FAINT, MARGIN, WIDE, new_figure
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import draw_image, draw_scale_bar, inch_axes
from censusgrid.report.rasters import block_sums, frame_of
from censusgrid.report.words import rough, shortened

_PIXELS = 320
_LABEL_INCHES, _LEGEND_INCHES, _GAP_INCHES = 0.34, 0.3, 0.1


@dataclass(frozen=True)
class RasterBand:
    name: str
    path: str | Path
    number: int
    resolution: float


@dataclass(frozen=True)
class ColourRamp:
    colours: Colormap
    ends: tuple[str, str]
    span: Callable[[Floats], tuple[float, float]]
    """The values at its ends, from those of a band."""

    def paint(self, values: Floats) -> tuple[Ints, str]:
        """The image, and the range of its colours in words."""
        low, high = self.span(values[np.isfinite(values)])
        image = self.colours((values - low) / ((high - low) or 1), bytes=True)
        image[np.isnan(values)] = 255
        return image, f"{rough(low, 3)} to {rough(high, 3)}" if high > low else rough(low, 3)


def bands_of(path: str | Path) -> list[RasterBand]:
    with rasterio.open(path) as raster:
        names = enumerate(raster.descriptions, 1)
        return [RasterBand(name, path, number, raster.res[0]) for number, name in names]


def thumbnails(
    map_data: MapData, bands: Sequence[RasterBand], columns: int, ramp: ColourRamp
) -> tuple[Figure, float]:
    """Of bands with one resolution. Also the size of the cells whose means are shown."""
    grid, resolution = map_data.results.grid, bands[0].resolution
    factor = math.ceil(max(frame_of(grid, resolution).shape) / _PIXELS)
    frame = frame_of(grid, factor * resolution)
    pitch = (WIDE - 2 * MARGIN + _GAP_INCHES) / columns
    cell = (pitch - _GAP_INCHES) / max(frame.shape)
    row_height = frame.rows * cell + _LABEL_INCHES + _GAP_INCHES / 2
    top = math.ceil(len(bands) / columns) * row_height + _LEGEND_INCHES
    figure = new_figure(WIDE, top)
    axes = inch_axes(figure)
    # Viewers smooth images, which would blur the cells of a small study.
    repeat = _PIXELS // max(frame.shape)
    for index, band in enumerate(bands):
        left, y = MARGIN + index % columns * pitch, top - index // columns * row_height
        sums, counts = block_sums(band.path, factor, band.number)
        image, span = ramp.paint(sums / counts)
        image = image.repeat(repeat, axis=0).repeat(repeat, axis=1)
        draw_image(axes, image, left, y - _LABEL_INCHES - frame.rows * cell, cell / repeat)
        axes.text(left, y - 0.17, shortened(band.name, int(pitch * 18)), size=7)
        axes.text(left, y - 0.29, span, size=6, color=FAINT)

    draw_scale_bar(axes, MARGIN, 0.08, frame.size * map_data.ground_metres / cell, 0.8)
    colours = ramp.colours(np.linspace(0, 1, 120), bytes=True)
    draw_image(axes, np.tile(colours, (10, 1, 1)), WIDE - 1.8, 0.06, 0.01)
    axes.text(WIDE - 1.85, 0.08, ramp.ends[0], size=7, ha="right")
    axes.text(WIDE - 0.55, 0.08, ramp.ends[1], size=7)
    return figure, frame.size
