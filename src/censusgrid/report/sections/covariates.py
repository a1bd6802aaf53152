"""Thumbnails of the layers that the methods saw."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from censusgrid.core.arrays import Floats
from censusgrid.report.blocks import Gallery, Picture, Section
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.thumbnails import ColourRamp, RasterBand, bands_of, thumbnails
from censusgrid.report.words import in_year, length

_COLUMNS = 5
_PER_SHEET = 30
_MAX_LAYERS = 90
# It starts a little darker than the white outside the study area.
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.08, 1, 24)))


def section(map_data: MapData, writer: FigureWriter) -> Section:
    results = map_data.results
    bands = [band for path in results.covariates for band in bands_of(path)]
    if not bands:
        text = f"The study has none, so only the census and any mask place the {results.variable}."
        return Section("covariates", "Covariates", [text])
    starts = range(0, min(len(bands), _MAX_LAYERS), _PER_SHEET)
    sheets = [
        Gallery([_sheet(map_data, writer, page, bands[start : start + _PER_SHEET])])
        for page, start in enumerate(starts, 1)
    ]
    text = (
        f"The layers from which methods may learn where the {results.variable} lies, after gaps "
        "were filled. Look for one that is shifted, cut off or blank."
        + f" These are the first {_MAX_LAYERS} of {len(bands):,}."
        * (len(bands) > _MAX_LAYERS)
    )
    return Section("covariates", "Covariates", [text, *sheets])


def _sheet(
    map_data: MapData, writer: FigureWriter, page: int, bands: Sequence[RasterBand]
) -> Picture:
    results, ramp = map_data.results, ColourRamp(_COLOURS, ("low", "high"), _span)
    figure, size = thumbnails(map_data, bands, min(max(len(bands), 3), _COLUMNS), ramp)
    return writer.write(
        figure,
        f"covariates-{page}",
        f"Covariates of {results.variable}{in_year(results.years[-1])}",
        f"Means over cells of {length(size)}",
        "Each layer has its own scale, in its own unit, over the range under its name. "
        "Rarer values beyond it take the colour of the nearest end.",
        list(dict.fromkeys(f"covariates.{band.name.partition('.')[0]}" for band in bands)),
    )


def _span(values: Floats) -> tuple[float, float]:
    low = float(np.quantile(values, 0.01, method="lower"))
    # Sparse layers are mostly at their lowest value.
    above = values[values > low]
    return low, float(np.quantile(above, 0.95)) if len(above) else low
