"""How far, and where, the published grid differs from other products. Part of the comparison."""

import math
from collections.abc import Sequence

import numpy as np

from censusgrid.report.blocks import Block, Collapsible, Gallery, Picture, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import map_of_cells
from censusgrid.report.rasters import CellValues, block_sums, frame_of
from censusgrid.report.results import Results, Row, value
from censusgrid.report.scales import diverging_scale, steps_for
from censusgrid.report.words import fixed, length, number, suffix

_VERSIONS = {"False": "as published", "True": "rescaled"}
_BANDS = {"as published": 1, "rescaled": 3}


def agreement(map_data: MapData, writer: FigureWriter) -> list[Block]:
    results = map_data.results
    if not (rows := list(results.rows("agreement"))):
        return ["No cell could be compared, as when a product is coarser than every grid."]
    rows.sort(key=lambda row: (-int(row["year"]), row["product"], int(row["resolution"])))
    finest: dict[str, Row] = {}
    for row in rows:
        finest.setdefault(row["product"], row)
    latest = [row for row in rows if row["year"] == finest[row["product"]]["year"]]
    earlier = [row for row in rows if row not in latest]
    first, *others = (Gallery(_maps(map_data, writer, row)) for row in finest.values())
    return [
        "Cell by cell, the grids can only be said to agree or differ, since both are models. "
        "Rescaling the product to this study's counts leaves only the differences within units.",
        _table(results, latest),
        *[Collapsible("Earlier years", [_table(results, earlier)])] * bool(earlier),
        first,
        *[Collapsible("Maps of the other products", others)] * bool(others),
    ]


def product_name(row: Row) -> str:
    """With the year of its file, if that is another."""
    of_another_year = row["product_year"] not in ("", row["year"])
    return row["product"] + f" of {row['product_year']}" * of_another_year


def _table(results: Results, rows: Sequence[Row]) -> Table:
    labels = ["Year"] * any(results.years) + ["Product", "Version", "Cells"]
    body = [
        [
            *[results.label(row["year"])] * any(results.years),
            product_name(row),
            _VERSIONS[row["rescaled"]],
            length(int(row["resolution"])),
            number(value(row, "rmse")),
            fixed(value(row, "r2"), 2),
            *(number(value(row, column)) for column in ("product_total", "grid_total", "n")),
        ]
        for row in rows
    ]
    figures = [f"RMSE ({results.unit})", "R²", "Sum, product", f"Sum, {results.published}", "n"]
    caption = f"Agreement with {results.published} in the cells that lie wholly inside the study"
    return Table(caption, labels + figures, body, len(labels))


def _maps(map_data: MapData, writer: FigureWriter, row: Row) -> list[Picture]:
    """Both versions of a product, on one scale."""
    results, year, resolution = map_data.results, int(row["year"]), int(row["resolution"])
    path = results.differences[row["product"], year][0].with_name(f"{resolution}m.tif")
    factor = math.ceil(map_data.size / resolution)
    frame, densities = frame_of(results.grid, factor * resolution), {}
    for version, band in _BANDS.items():
        sums, counts = block_sums(path, factor, band)
        densities[version] = CellValues(frame, sums / counts * factor**2).densities()
    title = f"{results.published} minus the product, in {results.unit} per km²"
    steps = steps_for(np.stack(list(densities.values())))[::2]
    scale = diverging_scale(title, steps, "PuOr_r", "left out")
    return [
        writer.write(
            map_of_cells(map_data, year, CellValues(frame, values), scale, np.isnan(values)),
            f"difference-{row['product']}{suffix(year)}-{version.split()[-1]}",
            f"Difference from {product_name(row)}{results.when(year)}",
            f"Product {version}, cells of {length(frame.size)}",
            f"In orange cells {results.published} has more {results.variable} than the product "
            f"{version}, and in purple ones less. Grey cells were not compared.",
            [f"compare.{row['product']}"],
        )
        for version, values in densities.items()
    ]
