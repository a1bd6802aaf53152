"""The published grid beside other products: which is more accurate, and where they differ."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from censusgrid.core.ground import cell_areas
from censusgrid.outputs.scales import diverging_scale, steps_for
from censusgrid.outputs.wording import SPACE, area, fixed, length, number, percent, suffix
from censusgrid.report.blocks import (
    Block,
    Collapsible,
    Gallery,
    Note,
    Picture,
    Section,
    Table,
    by_age,
)
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import CellValues, block_sums, frame_of
from censusgrid.report.maps import map_of_cells
from censusgrid.report.results import Results, Row, value

Scoring = dict[str, Row]
"""The rows that score a product and the method on one set of counts, by measure."""
_CAVEATS = (
    "A product that is itself made from censuses, as WorldPop and GHS-POP are, may have seen the "
    "hidden counts, which favours it. Moving its pixels onto this grid blurs it, and a file of "
    "another year or of daytime presence counts as error, which favours {method}."
)
_BLURRED = (
    " In the rows marked “blurred alike”, {method} went through the product's pixels too. Quote "
    "those, unless the cells are as large as the pixels: the fair figure then lies between the two."
)
_VERSIONS = {"False": "as published", "True": "rescaled"}
_BANDS = {"as published": 1, "rescaled": 3}


def comparison_section(results: Results, writer: FigureWriter) -> Section | None:
    if not results.differences:
        return None
    return Section("comparison", "Comparison", [*accuracy(results), *agreement(results, writer)])


def accuracy(results: Results) -> list[Block]:
    scorings = _scorings(results)
    held_out = _finest([each for each in scorings if each["mae"]["protocol"] == "held_out"])
    references = [each for each in scorings if each["mae"]["protocol"] != "held_out"]
    blocks: list[Block] = [
        f"Each product was rescaled to the same totals that {results.published} was given, and "
        "both were scored on the same counts below those totals. An improvement is the share of "
        f"the product's error that {results.published} avoids; a negative one means that the "
        "product is better."
        if scorings
        else "No hidden counts and no reference could be scored, so nothing here says which is "
        "more accurate."
    ]
    if held_out:
        blocks += [_verdict(results, each) for each in _latest(held_out)]
        blocks += by_age(partial(_held_out, results), held_out, _latest(held_out))
    if references:
        blocks += by_age(partial(_references, results), references, _latest(references))
    if scorings:
        caveats = _CAVEATS + _BLURRED * any(map(_is_blurred, references))
        blocks.append(Note(caveats.format(method=results.published)))
    return blocks


def agreement(results: Results, writer: FigureWriter) -> list[Block]:
    if not (rows := list(results.rows("agreement"))):
        return ["No cell could be compared, as when a product is coarser than every grid."]
    rows.sort(key=lambda row: (-int(row["year"]), row["product"], int(row["resolution"])))
    finest: dict[str, Row] = {}
    for row in rows:
        finest.setdefault(row["product"], row)
    latest = [row for row in rows if row["year"] == finest[row["product"]]["year"]]
    first, *others = (Gallery(_maps(results, writer, row)) for row in finest.values())
    return [
        "Cell by cell, the grids can only be said to agree or differ, since both are models. "
        "Rescaling the product to this study's counts leaves only the differences within units.",
        *by_age(partial(_table, results), rows, latest),
        first,
        *[Collapsible("Maps of the other products", others)] * bool(others),
    ]


def _scorings(results: Results) -> list[Scoring]:
    found: dict[tuple[str, ...], Scoring] = {}
    for row in results.rows("comparison", method=results.published):
        key = tuple(row[each] for each in ("product", "year", "protocol", "against", "resolution"))
        found.setdefault(key, {})[row["measure"]] = row

    def order(scoring: Scoring) -> tuple[str, str, str, float]:
        row = scoring["mae"]
        return row["year"], row["product"], row["against"], value(row, "resolution")

    return sorted(found.values(), key=order)


def _finest(scorings: Sequence[Scoring]) -> list[Scoring]:
    """Per product and year. They come from fine to coarse."""
    found: dict[tuple[str, str], Scoring] = {}
    for each in scorings:
        found.setdefault((each["mae"]["product"], each["mae"]["year"]), each)
    return list(found.values())


def _latest(scorings: Sequence[Scoring]) -> list[Scoring]:
    return [each for each in scorings if each["mae"]["year"] == scorings[-1]["mae"]["year"]]


def _is_blurred(scoring: Scoring) -> bool:
    return scoring["mae"]["protocol"] == "reference_blurred"


def _verdict(results: Results, scoring: Scoring) -> str:
    row = scoring["pct_misplaced"]
    return (
        f"Among {number(value(row, 'n'))} hidden units of about {area(value(row, 'unit_km2'))}, "
        f"{results.published} misplaces {percent(value(row, 'of_method'))} of the "
        f"{results.variable}{results.when(int(row['year']))}, and “{_product_name(row)}” "
        f"{percent(value(row, 'of_product'))}."
    )


def _figure(row: Row, column: str) -> str:
    if row["measure"] == "r2":
        return fixed(value(row, column), 2)
    return (percent if row["measure"].startswith("pct_") else number)(value(row, column))


def _improvement(row: Row) -> str:
    """R² has no error to take a share of."""
    if row["measure"] == "r2":
        return "+" * (value(row, "improvement") > 0) + _figure(row, "improvement")
    return "+" * (value(row, "pct_improvement") > 0) + percent(value(row, "pct_improvement"))


def _held_out(results: Results, scorings: Sequence[Scoring]) -> Table:
    unit = results.unit
    measures = {"pct_misplaced": "Misplaced", "mae": f"MAE ({unit})", "rmse": f"RMSE ({unit})"}
    measures |= {"pct_rmse": "%RMSE", "r2": "R²"}

    def lines(scoring: Scoring) -> Iterator[list[str]]:
        rows = [scoring[measure] for measure in measures]
        year = results.label(rows[0]["year"])
        yield [year, _product_name(rows[0]), *(_figure(row, "of_product") for row in rows)]
        yield ["", results.published, *(_figure(row, "of_method") for row in rows)]
        yield ["", "Improvement", *map(_improvement, rows)]

    body = [line for scoring in scorings for line in lines(scoring)]
    caption = f"Errors in hidden counts of {results.variable}, from the same totals"
    return Table(caption, ["Year", "Grid", *measures.values()], body, labels=2)


def _references(results: Results, scorings: Sequence[Scoring]) -> Table:
    def line(scoring: Scoring) -> list[str]:
        first = scoring["mae"]
        cells = length(int(first["resolution"])) + f", blurred{SPACE}alike" * _is_blurred(scoring)
        labels = [results.label(first["year"]), _product_name(first), first["against"]]
        return [*labels, cells] + [
            text
            for row in (scoring["pct_misplaced"], scoring["rmse"])
            for text in (_figure(row, "of_product"), _figure(row, "of_method"), _improvement(row))
        ]

    labels = ["Year", "Product", "Reference", "Grid"]
    header = [
        text
        for measure in ("Misplaced", "RMSE")
        for text in (f"{measure}, product", f"{measure}, {results.published}", "Improvement")
    ]
    caption = f"Errors in {results.variable} against the reference. RMSE is in {results.unit}"
    return Table(caption, labels + header, list(map(line, scorings)), len(labels))


def _product_name(row: Row) -> str:
    """With the year of its file, if that is another."""
    of_another_year = row["product_year"] not in ("", row["year"])
    return row["product"] + f" of {row['product_year']}" * of_another_year


def _table(results: Results, rows: Sequence[Row]) -> Table:
    labels = ["Year", "Product", "Version", "Cells"]
    body = [
        [
            results.label(row["year"]),
            _product_name(row),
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


def _maps(results: Results, writer: FigureWriter, row: Row) -> list[Picture]:
    """Both versions of a product, on one scale."""
    year, resolution = int(row["year"]), int(row["resolution"])
    path = results.differences[row["product"], year][0].with_name(f"{resolution}m.tif")
    factor = math.ceil(results.maps.size / resolution)
    frame, densities = frame_of(results.grid, factor * resolution), {}
    for version, band in _BANDS.items():
        sums, counts = block_sums(path, factor, band)
        densities[version] = sums / counts * factor**2 / cell_areas(frame)
    title = f"{results.published} minus the product, in {results.unit} per km²"
    steps = steps_for(np.stack(list(densities.values())))[::2]
    scale = diverging_scale(title, steps, "PuOr_r", "left out")
    return [
        writer.write(
            map_of_cells(results.maps, year, CellValues(frame, values), scale, np.isnan(values)),
            f"difference-{row['product']}{suffix(year)}-{version.split()[-1]}",
            f"Difference from {_product_name(row)}{results.when(year)}",
            f"Product {version}, cells of {length(frame.size)}",
            f"In orange cells {results.published} has more {results.variable} than the product "
            f"{version}, and in purple ones less. Grey cells were not compared.",
            [f"compare.{row['product']}"],
        )
        for version, values in densities.items()
    ]
