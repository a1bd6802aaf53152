"""Put the overview, the sections and the map together as one file."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

import jinja2

from censusgrid.core.files import replacing
from censusgrid.outputs.wording import SPACE, area, joined, length, number, percent, relative_change
from censusgrid.report.blocks import Picture, Section, pictures_in
from censusgrid.report.figure_writer import CAPTIONS, FigureWriter, figure_style
from censusgrid.report.maps import grid_map
from censusgrid.report.results import Results, value
from censusgrid.report.sections import accuracy, comparison, counts, inputs, methods, residuals, sdg
from censusgrid.report.viewer import viewer_data

SECTIONS = [
    counts.census_section,
    counts.change_section,
    counts.breakdowns_section,
    sdg.sdg_section,
    accuracy.accuracy_section,
    comparison.comparison_section,
    methods.methods_section,
    methods.importance_section,
    methods.coefficients_section,
    residuals.residuals_section,
    residuals.variograms_section,
    inputs.covariates_section,
    inputs.notes_section,
    inputs.sources_section,
]
MAX_BYTES = 19_000_000
_PICTURE_SHARE = 0.6
Fact = tuple[str, str]
"""A figure, and the words that follow it."""


def write_report(results: Results, page: Path, figures: Path, max_bytes: int = MAX_BYTES) -> None:
    writer = FigureWriter(results, figures)
    with figure_style():
        first = overview(results, writer)
        sections = list(filter(None, (section(results, writer) for section in SECTIONS)))
    writer.close()
    if writer.stand_ins:
        logging.getLogger(__name__).warning(
            "no installed font has %s, so the PDFs show numbers; see figures/%s",
            next(iter(writer.stand_ins)),
            CAPTIONS,
        )

    template = _environment().get_template("page.html")
    content = {
        "results": results,
        "overview": first,
        "sections": sections,
        "years": list(map(results.label, results.years)),
        "left_out": _largest(sections, _PICTURE_SHARE * max_bytes),
        "scale": results.maps.scale,
        "version": metadata.version("censusgrid"),
    }
    # The map takes the room that all else leaves, less a little for its controls.
    room = 0.99 * max_bytes - len(template.render(content).encode())
    with replacing(page) as draft:
        draft.write_bytes(template.render(content, viewer=viewer_data(results, room)).encode())


@dataclass(frozen=True)
class Overview:
    picture: Picture
    facts: list[Fact]
    warnings: list[str]


def overview(results: Results, writer: FigureWriter) -> Overview:
    picture = grid_map(results, writer, results.years[-1])
    facts = [*_totals(results), _cells(results), _accuracy(results)]
    return Overview(picture, facts, [*_estimates(results), *accuracy.warnings(results)])


def _estimates(results: Results) -> Iterator[str]:
    years: dict[str, list[int]] = {}
    for year, censuses in results.estimated.items():
        how = f"{results.origin(year)} from the censuses of {joined(censuses)}"
        years.setdefault(how, []).append(year)
    for how, each in years.items():
        yield f"The counts of {joined(each)} are {how}. They were neither counted nor validated."


def _totals(results: Results) -> Iterator[Fact]:
    first, last = results.years[0], results.years[-1]
    zones = results.maps.zones(last)
    total, units = zones.count.sum(), len(zones.count)
    where = f"{units:,} census unit{'s' * (units > 1)} on {number(zones.area.sum())}{SPACE}km²"
    yield number(total), f"{results.unit}{results.when(last)}, in {where}"
    if first != last and (before := results.maps.zones(first).count.sum()):
        since = f"change in {results.variable} since {results.label(first)}"
        yield relative_change(before, total), since


def _cells(results: Results) -> Fact:
    finest, *coarser = map(length, reversed(results.grid.resolutions))
    nested = f" and nested in cells of {joined(coarser)}" if coarser else ""
    return finest, f"cells, estimated by the method {results.published}{nested}"


def _accuracy(results: Results) -> Fact:
    year = max(results.counted or results.years)
    if not (row := accuracy.held_out(results, year).get(results.published)):
        return "Not validated", accuracy.why_not_validated(results)
    census = f" of the census of {year}" * bool(results.estimated)
    return percent(value(row, "pct_misplaced")), (
        f"of the {results.variable}{census} is misplaced in a test that hides the counts of census "
        f"units of about {area(value(row, 'unit_km2'))}. Errors per cell are larger"
    )


def _largest(sections: list[Section], room: float) -> set[str]:
    """The names of the pictures without which the others fit."""
    pictures = [each for section in sections for each in pictures_in(section.blocks)]
    pictures.sort(key=lambda each: len(each.svg))
    sizes = accumulate(len(each.svg) for each in pictures)
    return {each.name for each, size in zip(pictures, sizes, strict=True) if size > room}


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("censusgrid.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "data_url": _data_url,
        "joined": joined,
        "length_words": length,
    }
    return environment


def _data_url(picture: Picture) -> str:
    """Quoted, since base64 would inflate the images that are already in base64 inside."""
    return "data:image/svg+xml," + quote(picture.svg, safe=" /:=;,+()")
