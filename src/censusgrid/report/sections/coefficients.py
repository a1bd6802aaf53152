"""The intercepts and slopes of the regressions."""

import numpy as np
from matplotlib import colormaps

from censusgrid.core.arrays import Floats
from censusgrid.report.blocks import Block, Picture, Section, Table, by_method
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.rasters import block_sums
from censusgrid.report.results import Results
from censusgrid.report.thumbnails import ColourRamp, RasterBand, bands_of, thumbnails
from censusgrid.report.words import length, rough

_GLOBAL = "ols"
_MAX_SLOPES = 5
_MAX_ROWS = 30


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    if not results.coefficients:
        return None
    blocks: list[Block] = [
        f"A slope is the rise in {results.unit} per habitable km² for one unit more of its layer, "
        "and the intercept is the density where every layer is 0. They describe the fit before "
        "correction, and show association, not cause."
    ]
    if local := [method for method in results.coefficients if method != _GLOBAL]:
        blocks += by_method([_maps(map_data, writer, method) for method in local])
    if _GLOBAL in results.coefficients:
        blocks.append(_table(results))
    return Section("coefficients", "Coefficients", blocks)


def _ranked(results: Results, method: str) -> list[RasterBand]:
    """The intercept, and then the slopes by their importance in the last census."""
    intercept, *slopes = bands_of(results.coefficients[method])
    rows = results.rows("importance", method=method, year=max(results.counted, default=0))
    rank = {row["covariate"]: place for place, row in enumerate(rows)}
    return [intercept, *sorted(slopes, key=lambda band: rank.get(band.name, len(rank)))]


def _maps(map_data: MapData, writer: FigureWriter, method: str) -> Picture:
    results, year = map_data.results, map_data.results.years[-1]
    bands = _ranked(results, method)
    # Its middle is grey, and so differs from the white outside the study area.
    ramp = ColourRamp(colormaps["coolwarm"].resampled(21), ("negative", "positive"), _around_zero)
    figure, size = thumbnails(map_data, bands[: 1 + _MAX_SLOPES], 3, ramp)
    return writer.write(
        figure,
        f"coefficients-{method}",
        f"Coefficients of {method} for {results.variable}{results.when(year)}",
        f"In {results.unit} per km², for slopes per unit of the layer. Cells of {length(size)}. "
        "The colours span the range under each name",
        "Grey is 0, and each map has its own scale."
        + f" Of {len(bands) - 1} slopes, {_MAX_SLOPES} are shown." * (len(bands) > 1 + _MAX_SLOPES)
        + f" The values are in coefficients/{method}/{year}.tif.",
    )


def _around_zero(values: Floats) -> tuple[float, float]:
    limit = float(np.quantile(np.abs(values), 0.98) or np.abs(values).max()) or 1
    return -limit, limit


def _table(results: Results) -> Table:
    bands, rows = _ranked(results, _GLOBAL), []
    for band in bands[:_MAX_ROWS]:
        sums, counts = block_sums(band.path, 64, band.number)
        rows.append([band.name, rough(np.nansum(sums) / counts.sum(), 3)])
    caption = f"Coefficients of {_GLOBAL}{results.when(results.years[-1])}, the same everywhere"
    caption += f": {_MAX_ROWS} of {len(bands):,}" * (len(bands) > _MAX_ROWS)
    return Table(caption, ["Layer", "Coefficient"], rows)
