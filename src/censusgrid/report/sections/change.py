"""Change between the years."""

import numpy as np

from censusgrid.report.blocks import Gallery, Picture, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import grid_map, map_of_cells
from censusgrid.report.rasters import CellValues
from censusgrid.report.scales import diverging_scale, steps_for
from censusgrid.report.words import UNKNOWN, length, number, percent, sentence_case, signed


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
    if len(years := results.years) < 2:
        return None
    label = results.label
    totals = [map_data.zones(year).count.sum() for year in years]
    rows = [[label(years[0]), number(totals[0]), UNKNOWN, UNKNOWN]] + [
        [label(year), number(total), signed(total - before), relative_change(before, total)]
        for year, before, total in zip(years[1:], totals, totals[1:], strict=False)
    ]
    earlier = [grid_map(map_data, writer, year) for year in years[:-1]]
    return Section(
        "change",
        "Change",
        [
            f"From {label(years[0])} to {label(years[-1])} the {results.variable} went from "
            f"{number(totals[0])} to {number(totals[-1])} {results.unit}. Change within a census "
            "unit is estimated: it is the difference of two models, and shows new settlement only "
            "if a covariate does.",
            Gallery([earlier[0], _map(map_data, writer, years[0], years[-1])]),
            Table(
                f"{sentence_case(results.variable)} by year",
                ["Year", f"Total ({results.unit})", f"Change ({results.unit})", "Change"],
                rows,
            ),
        ],
    )


def relative_change(before: float, after: float) -> str:
    return "+" * int(after > before) + percent(100 * (after / before - 1)) if before else UNKNOWN


def _map(map_data: MapData, writer: FigureWriter, first: int, last: int) -> Picture:
    """In the coarsest cells, where the noise of two fits matters least."""
    results = map_data.results
    size = max(map_data.size, results.grid.resolutions[0])
    before, after = (map_data.cells(results.published, year, size) for year in (first, last))
    difference = after.densities() - before.densities()
    # Below this it is the rounding of the grids.
    difference[np.abs(difference) < 1e-6 * after.densities()] = 0
    scale = diverging_scale(f"change in {results.unit} per km²", steps_for(difference), "RdBu_r")
    return writer.write(
        map_of_cells(map_data, last, CellValues(after.frame, difference), scale),
        f"change-{first}-{last}",
        f"Change in {results.variable}, {results.label(first)} to {results.label(last)}",
        f"Estimated by {results.published} in cells of {length(size)}",
        f"Red cells gained {results.unit} and blue cells lost them.",
    )
