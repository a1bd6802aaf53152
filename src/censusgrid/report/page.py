"""Put the sections and the map together as one file."""

import logging
from importlib import metadata
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

import jinja2

from censusgrid.core.files import replacing
from censusgrid.report import words
from censusgrid.report.blocks import Picture, Section, pictures_in
from censusgrid.report.figure_writer import CAPTIONS, FigureWriter, figure_style
from censusgrid.report.map_data import MapData
from censusgrid.report.overview import overview
from censusgrid.report.results import Results
from censusgrid.report.sections import (
    accuracy,
    breakdowns,
    census,
    change,
    coefficients,
    comparison,
    covariates,
    importance,
    methods,
    notes,
    residuals,
    sdg,
    sources,
    variograms,
)
from censusgrid.report.viewer import viewer_data

SECTIONS = [
    census,
    change,
    breakdowns,
    sdg,
    accuracy,
    comparison,
    methods,
    importance,
    coefficients,
    residuals,
    variograms,
    covariates,
    notes,
    sources,
]
MAX_BYTES = 19_000_000
_PICTURE_SHARE = 0.6


def write_report(results: Results, page: Path, figures: Path, max_bytes: int = MAX_BYTES) -> None:
    map_data, writer = MapData(results), FigureWriter(results, figures)
    with figure_style():
        first = overview(map_data, writer)
        sections = list(filter(None, (module.section(map_data, writer) for module in SECTIONS)))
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
        "scale": map_data.scale,
        "version": metadata.version("censusgrid"),
    }
    # The map takes the room that all else leaves, less a little for its controls.
    room = 0.99 * max_bytes - len(template.render(content).encode())
    with replacing(page) as draft:
        draft.write_bytes(template.render(content, viewer=viewer_data(map_data, room)).encode())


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
        "joined": words.joined,
        "length_words": words.length,
    }
    return environment


def _data_url(picture: Picture) -> str:
    """Quoted, since base64 would inflate the images that are already in base64 inside."""
    return "data:image/svg+xml," + quote(picture.svg, safe=" /:=;,+()")
