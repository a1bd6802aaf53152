"""Maps for print, with a legend and a scale bar, and sheets of small ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from censusgrid.core.arrays import Bools, Floats, Ints
from censusgrid.outputs.scales import ColourScale, round_below
from censusgrid.outputs.wording import length, rough, sentence_case, shortened, suffix
from censusgrid.report.blocks import Picture
from censusgrid.report.figure_writer import (
    FAINT,
    INK,
    MARGIN,
    NARROW,
    WIDE,
    FigureWriter,
    new_figure,
)
from censusgrid.report.map_data import (
    OUTSIDE,
    CellValues,
    MapData,
    block_sums,
    borders,
    frame_of,
    resampled,
)
from censusgrid.report.results import Results

_LEGEND_INCHES = 0.72
_SWATCH_INCHES = 0.11
_KEY_ROW_INCHES = 0.16
# Beyond this share of the land, borders would hide the colours.
_MAX_BORDER_SHARE = 0.15
_PIXELS = 320
_LABEL_INCHES, _THUMBNAIL_LEGEND_INCHES, _GAP_INCHES = 0.34, 0.3, 0.1


def grid_map(results: Results, writer: FigureWriter, year: int) -> Picture:
    """The published grid."""
    map_data = results.maps
    figure = map_of_cells(map_data, year, map_data.densities(year, map_data.size), map_data.scale)
    summed = f", summed from cells of {length(results.grid.finest)}"
    size = f"cells of {length(map_data.size)}" + summed * (map_data.size != results.grid.finest)
    return writer.write(
        figure,
        f"map{suffix(year)}",
        f"{sentence_case(results.variable)}{results.when(year)}",
        f"Estimated by {results.published} in {size}",
        f"Estimated {results.unit} per km² in {size}. White is outside the study area.",
    )


def map_of_cells(
    map_data: MapData, year: int, cells: CellValues, scale: ColourScale, blank: Bools | None = None
) -> Figure:
    """Cut to the study area. Unless told otherwise, zero is blank if the scale has a blank."""
    if blank is None:
        blank = (cells.values == 0) & (scale.blank is not None)
    classes = resampled(_classes(cells.values, blank, scale), cells.frame, map_data.canvas)
    classes[map_data.zones(year).labels == OUTSIDE] = _outside(scale)
    return _map(map_data, classes, np.zeros(classes.shape, bool), scale)


def map_of_zones(
    map_data: MapData, year: int, values: Floats, blank: Bools, scale: ColourScale
) -> Figure:
    return map_of_labels(map_data, map_data.zones(year).labels, values, blank, scale)


def map_of_labels(
    map_data: MapData, labels: Ints, values: Floats, blank: Bools, scale: ColourScale
) -> Figure:
    classes = np.append(_classes(values, blank, scale), _outside(scale))[labels]
    lines = borders(labels)
    lines &= lines.sum() < _MAX_BORDER_SHARE * (labels != OUTSIDE).sum()
    return _map(map_data, classes, lines, scale)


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
    grid, resolution = map_data.grid, bands[0].resolution
    factor = math.ceil(max(frame_of(grid, resolution).shape) / _PIXELS)
    frame = frame_of(grid, factor * resolution)
    pitch = (WIDE - 2 * MARGIN + _GAP_INCHES) / columns
    cell = (pitch - _GAP_INCHES) / max(frame.shape)
    row_height = frame.rows * cell + _LABEL_INCHES + _GAP_INCHES / 2
    top = math.ceil(len(bands) / columns) * row_height + _THUMBNAIL_LEGEND_INCHES
    figure = new_figure(WIDE, top)
    axes = _inch_axes(figure)
    # Viewers smooth images, which would blur the cells of a small study.
    repeat = _PIXELS // max(frame.shape)
    for index, band in enumerate(bands):
        left, y = MARGIN + index % columns * pitch, top - index // columns * row_height
        sums, counts = block_sums(band.path, factor, band.number)
        image, span = ramp.paint(sums / counts)
        image = image.repeat(repeat, axis=0).repeat(repeat, axis=1)
        _draw_image(axes, image, left, y - _LABEL_INCHES - frame.rows * cell, cell / repeat)
        axes.text(left, y - 0.17, shortened(band.name, int(pitch * 18)), size=7)
        axes.text(left, y - 0.29, span, size=6, color=FAINT)

    _draw_scale_bar(axes, MARGIN, 0.08, frame.size * map_data.ground_metres / cell, 0.8)
    colours = ramp.colours(np.linspace(0, 1, 120), bytes=True)
    _draw_image(axes, np.tile(colours, (10, 1, 1)), WIDE - 1.8, 0.06, 0.01)
    axes.text(WIDE - 1.85, 0.08, ramp.ends[0], size=7, ha="right")
    axes.text(WIDE - 0.55, 0.08, ramp.ends[1], size=7)
    return figure, frame.size


def _draw_scale_bar(axes: Axes, left: float, y: float, metres_per_inch: float, room: float) -> None:
    """On axes whose units are inches."""
    metres = round_below(room * metres_per_inch)
    right = left + metres / metres_per_inch
    axes.plot([left, left, right, right], [y + 0.04, y, y, y + 0.04], color=INK, linewidth=0.7)
    axes.text(right + 0.05, y, length(metres), size=7)


def _inch_axes(figure: Figure) -> Axes:
    width, height = figure.get_size_inches()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return axes


def _draw_image(
    axes: Axes, rgba: Ints, left: float, bottom: float, inches_per_pixel: float
) -> None:
    height, width = np.multiply(rgba.shape[:2], inches_per_pixel)
    extent = left, left + width, bottom, bottom + height
    axes.imshow(rgba, extent=extent, interpolation="none", aspect="auto")


def _classes(values: Floats, blank: Bools, scale: ColourScale) -> Ints:
    classes = scale.classes(values)
    classes[np.isnan(values)] = _outside(scale)
    classes[blank] = len(scale.colours)
    return classes


def _outside(scale: ColourScale) -> np.uint8:
    return np.uint8(len(scale.colours) + 1)


def _map(map_data: MapData, classes: Ints, lines: Bools, scale: ColourScale) -> Figure:
    colours = to_rgba_array([*scale.colours, scale.grey, "white"])
    dark = colours[:, :3].mean(axis=1, keepdims=True) < 0.4
    on_lines = 0.25 * colours + 0.75 * np.where(dark, 1, to_rgba_array(INK))
    palette = np.rint(255 * np.vstack([colours, on_lines, to_rgba_array(FAINT)])).astype(np.uint8)
    shades = classes + lines * np.uint8(len(colours))
    shades[borders(classes == _outside(scale))] = len(palette) - 1
    image = palette.take(shades, axis=0)

    pixel = (NARROW - 2 * MARGIN) / max(classes.shape)
    height, width = np.multiply(classes.shape, pixel)
    legend = _LEGEND_INCHES + (_key_rows(scale) - 1.4) * _KEY_ROW_INCHES * bool(scale.names)
    figure = new_figure(NARROW, height + legend + MARGIN / 2)
    axes = _inch_axes(figure)
    _draw_image(axes, image, (NARROW - width) / 2, legend, pixel)
    metres_per_inch = map_data.canvas.size * map_data.ground_metres / pixel
    _draw_scale_bar(axes, MARGIN, legend - 0.14, metres_per_inch, 1.2)
    (_draw_key if scale.names else _draw_legend)(axes, scale)
    return figure


def _key_rows(scale: ColourScale) -> int:
    return math.ceil((len(scale.names) + bool(scale.blank)) / 2)


def _draw_key(axes: Axes, scale: ColourScale) -> None:
    """Named classes, in two columns."""
    rows = _key_rows(scale)
    entries = zip([*scale.names, scale.blank], [*scale.colours, scale.grey], strict=True)
    for index, (name, colour) in enumerate(entries):
        if name:
            left = MARGIN + index // rows * (NARROW / 2 - MARGIN)
            bottom = 0.07 + (rows - 1 - index % rows) * _KEY_ROW_INCHES
            _swatch(axes, left, left + 0.2, bottom, colour)
            axes.text(left + 0.26, bottom + 0.02, name, size=7)
    axes.text(MARGIN, 0.08 + rows * _KEY_ROW_INCHES, shortened(scale.title, 76))


def _swatch(axes: Axes, left: float, right: float, bottom: float, colour: str) -> None:
    size = right - left, _SWATCH_INCHES
    axes.add_artist(Rectangle((left, bottom), *size, fc=colour, ec=FAINT, linewidth=0.3))


def _draw_legend(axes: Axes, scale: ColourScale) -> None:
    start = MARGIN
    if scale.blank:
        width = max(0.3, 0.062 * len(scale.blank))
        _swatch(axes, start, start + width, 0.2, scale.grey)
        axes.text(start + width / 2, 0.07, scale.blank, size=7, ha="center")
        start += width + 0.1
    places = np.linspace(start, NARROW - MARGIN, len(scale.colours) + 1)
    for (left, right), colour in zip(pairwise(places), scale.colours, strict=True):
        _swatch(axes, left, right, 0.2, colour)
    labels = scale.labels()
    points = min(7, 105 * (places[1] - places[0]) / max(map(len, labels)))
    for place, label in zip(places[1:-1], labels, strict=True):
        axes.text(place, 0.07, label, size=points, ha="center")
    axes.text(MARGIN, 0.37, shortened(scale.title, 76))
