"""SDG indicator 11.3.1: land consumption against growth."""

import heapq
import math
from collections.abc import Sequence

import numpy as np
import rasterio

from censusgrid.outputs.scales import ColourScale, named_scale
from censusgrid.outputs.wording import (
    MINUS,
    SPACE,
    UNKNOWN,
    fixed,
    length,
    number,
    percent,
    sentence_case,
)
from censusgrid.report.blocks import Collapsible, Gallery, Note, Picture, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import CellValues, frame_of, grouped
from censusgrid.report.maps import map_of_cells, map_of_labels
from censusgrid.report.results import Results, Row, value

_COLOURS = ["#2c5f9e", "#8fc3dd", "#fee090", "#f0803c", "#a50026"]
_MAX_UNITS = 40
_LAND_RATES = {
    "linear": "As in the UN's definition, LCR is linear and PGR is logarithmic.",
    "log": "Both rates are logarithmic here, whereas the UN's LCR is linear.",
}
_BUILT = ["built_start_km2", "built_end_km2"]


def sdg_section(results: Results, writer: FigureWriter) -> Section | None:
    if not results.sdg_cells:
        return None
    whole = next(results.rows("sdg"))
    end = int(whole["end_year"])
    period = f"{results.label(whole['start_year'])} to {results.label(end)}"
    tallies: dict[str, list[Row]] = {}
    for row in results.rows("sdg_classes"):
        tallies.setdefault(row["level"], []).append(row)
    *levels, cells = tallies
    pictures = [
        _cell_map(results, writer, end, period, tallies[cells]),
        *(_level_map(results, writer, end, period, level, tallies[level]) for level in levels),
    ]
    return Section(
        "sdg",
        "SDG 11.3.1",
        [
            "The indicator is the rate at which land is built on (LCR), divided by the rate at "
            f"which the {results.variable} grows (PGR). Where both grow, a ratio above 1 means "
            "that the land's rate is the higher. A negative ratio means that one grows while the "
            f"other shrinks. {_LAND_RATES[whole['land_rate']]}",
            _verdict(results, period, whole),
            Gallery(pictures),
            _classes(tallies),
            Note(
                "Read the ratio with its two rates: it is also positive where both shrink, and "
                f"huge where the {results.variable} hardly changed."
            ),
            *(
                Collapsible(f"Rates by {level}", [_units(results, period, level)])
                for level in levels
            ),
        ],
    )


def _verdict(results: Results, period: str, whole: Row) -> str:
    if whole["undefined"]:
        return f"From {period} the ratio of the whole study is undefined: {whole['undefined']}."
    built = (
        f"{number(value(whole, column))}{SPACE}km² in {year}"
        for column, year in zip(_BUILT, results.built_years, strict=True)
    )
    return (
        f"Built-up land went from {' to '.join(built)}. That is {_rate(whole, 'lcr')} a year, "
        f"against {_rate(whole, 'pgr')} for the {results.variable} from {period}: "
        f"a ratio of {fixed(value(whole, 'ratio'), 2)}, in class {_class(whole)}."
    )


def _rate(row: Row, column: str) -> str:
    return f"{fixed(100 * value(row, column), 2)}{SPACE}%" if row[column] else UNKNOWN


def _class(row: Row) -> str:
    return fixed(value(row, "class"), 0)


def _outcome(row: Row) -> str:
    """Of a row of the classes' table."""
    if not row["class"]:
        return f"Undefined: {row['meaning']}"
    return f"{_class(row)}: {row['meaning'].replace('-', MINUS)}"


def _scale(things: str, tally: Sequence[Row]) -> ColourScale:
    names = [f"{_outcome(row)}, n = {number(value(row, 'n'))}" for row in tally if row["class"]]
    undefined = sum(value(row, "n") for row in tally if not row["class"])
    colours = dict(zip(names, _COLOURS, strict=True))
    return named_scale(f"class of LCR ÷ PGR, {things}", colours, f"undefined, n = {undefined:,.0f}")


def _reasons(tally: Sequence[Row]) -> str:
    found = [row for row in tally if not row["class"] and value(row, "n")]
    reasons = "; ".join(f"{row['meaning']} ({number(value(row, 'n'))})" for row in found)
    return f"Undefined: {reasons}." if found else "The ratio is defined everywhere."


def _cell_map(
    results: Results, writer: FigureWriter, year: int, period: str, tally: Sequence[Row]
) -> Picture:
    with rasterio.open(results.sdg_cells) as raster:
        size = raster.res[0]
        frame = frame_of(results.grid, size * math.ceil(results.maps.size / size))
        # Classes have no mean, so a pixel of several cells shows one of them.
        classes = raster.read(raster.descriptions.index("class") + 1, out_shape=frame.shape)
    scale = _scale(f"by cell of {length(size)}", tally)
    return writer.write(
        map_of_cells(results.maps, year, CellValues(frame, classes - 1), scale, np.isnan(classes)),
        "sdg-cells",
        f"SDG 11.3.1 by cell, {period}",
        f"Growth estimated by {results.published}"
        + f", one cell shown per {length(frame.size)} square" * (frame.size > size),
        f"Growth within a census unit is modelled, so a single cell is a hint. {_reasons(tally)}",
    )


def _level_map(
    results: Results,
    writer: FigureWriter,
    year: int,
    period: str,
    level: str,
    tally: Sequence[Row],
) -> Picture:
    tiers = results.censuses[year].counts.hierarchy.tiers
    tier = next(each for each in tiers if each.name == level)
    classes = np.array([value(row, "class") for row in results.rows("sdg", level=level)])
    labels, scale = grouped(results.maps.units(year), tier.of_unit), _scale(f"by {level}", tally)
    return writer.write(
        map_of_labels(results.maps, labels, classes - 1, np.isnan(classes), scale),
        f"sdg-level-{level}",
        f"SDG 11.3.1 by {level}, {period}",
        f"Summed from the grid of {results.published}",
        f"A unit without a count of its own has modelled growth. {_reasons(tally)}",
    )


def _classes(tallies: dict[str, list[Row]]) -> Table:
    rows = [
        [_outcome(across[0])]
        + [f"{number(value(row, 'n'))} ({percent(value(row, 'percent'))})" for row in across]
        for across in zip(*tallies.values(), strict=True)
    ]
    return Table("Units and cells in each class", ["Class", *tallies], rows)


def _units(results: Results, period: str, level: str) -> Table:
    units = results.rows("sdg", level=level)
    largest = heapq.nlargest(_MAX_UNITS + 1, units, key=lambda row: value(row, "count_end"))
    sums = [*_BUILT, "count_start", "count_end"]
    rows = [
        [row["id"], row["undefined"] or _class(row), fixed(value(row, "ratio"), 2)]
        + [_rate(row, column) for column in ("lcr", "pgr")]
        + [number(value(row, column)) for column in sums]
        for row in largest[:_MAX_UNITS]
    ]
    years = [largest[0][column] for column in ("start_year", "end_year")]
    header = [level, "Class", "Ratio", "LCR", "PGR"]
    header += [f"Built km², {year}" for year in results.built_years]
    header += [f"{sentence_case(results.variable)}, {year}" for year in years]
    cut = f". These are the first {_MAX_UNITS}; tables/sdg.csv has all"
    caption = f"Yearly rates from {period}, largest {results.variable} first"
    return Table(caption + cut * (len(largest) > _MAX_UNITS), header, rows, labels=2)
