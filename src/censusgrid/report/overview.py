"""The top of the page: the published map, and the few numbers that matter."""

from collections.abc import Iterator
from dataclasses import dataclass

from censusgrid.report.blocks import Picture
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import grid_map
from censusgrid.report.results import Results, value
from censusgrid.report.sections.accuracy import held_out, warnings, why_not_validated
from censusgrid.report.sections.change import relative_change
from censusgrid.report.words import SPACE, area, joined, length, number, percent

Fact = tuple[str, str]
"""A figure, and the words that follow it."""


@dataclass(frozen=True)
class Overview:
    picture: Picture
    facts: list[Fact]
    warnings: list[str]


def overview(map_data: MapData, writer: FigureWriter) -> Overview:
    results = map_data.results
    picture = grid_map(map_data, writer, results.years[-1])
    facts = [*_totals(map_data), _cells(results), _accuracy(results)]
    return Overview(picture, facts, [*_estimates(results), *warnings(results)])


def _estimates(results: Results) -> Iterator[str]:
    years: dict[str, list[int]] = {}
    for year, censuses in results.estimated.items():
        how = f"{results.origin(year)} from the censuses of {joined(censuses)}"
        years.setdefault(how, []).append(year)
    for how, each in years.items():
        yield f"The counts of {joined(each)} are {how}. They were neither counted nor validated."


def _totals(map_data: MapData) -> Iterator[Fact]:
    results = map_data.results
    first, last = results.years[0], results.years[-1]
    zones = map_data.zones(last)
    total, units = zones.count.sum(), len(zones.count)
    where = f"{units:,} census unit{'s' * (units > 1)} on {number(zones.area.sum())}{SPACE}km²"
    yield number(total), f"{results.unit}{results.when(last)}, in {where}"
    if first != last and (before := map_data.zones(first).count.sum()):
        yield (
            relative_change(before, total),
            f"change in {results.variable} since {results.label(first)}",
        )


def _cells(results: Results) -> Fact:
    finest, *coarser = map(length, reversed(results.grid.resolutions))
    nested = f" and nested in cells of {joined(coarser)}" if coarser else ""
    return finest, f"cells, estimated by the method {results.published}{nested}"


def _accuracy(results: Results) -> Fact:
    year = max(results.counted or results.years)
    if not (row := held_out(results, year).get(results.published)):
        return "Not validated", why_not_validated(results)
    census = f" of the census of {year}" * bool(results.estimated)
    return percent(value(row, "pct_misplaced")), (
        f"of the {results.variable}{census} is misplaced in a test that hides the counts of census "
        f"units of about {area(value(row, 'unit_km2'))}. Errors per cell are larger"
    )
