"""Put the sections and the map together as one file."""

import logging
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

import jinja2

from censusgrid.core.files import replacing
from censusgrid.report import words
from censusgrid.report.atlas import Atlas
from censusgrid.report.blocks import Picture
from censusgrid.report.opening import opening
from censusgrid.report.press import CAPTIONS, Press, house_style
from censusgrid.report.results import Results
from censusgrid.report.sections import (
    accuracy,
    census,
    change,
    covariates,
    importance,
    notes,
    sources,
    variograms,
)
from censusgrid.report.viewer import viewer_data

SECTIONS = [census, change, accuracy, importance, variograms, covariates, notes, sources]
MAX_BYTES = 19_000_000


def write_report(results: Results, page: Path, figures: Path, max_bytes: int = MAX_BYTES) -> None:
    atlas, press = Atlas(results), Press(results, figures)
    with house_style():
        first = opening(atlas, press)
        sections = list(filter(None, (module.section(atlas, press) for module in SECTIONS)))
    press.close()
    if press.stand_ins:
        logging.getLogger(__name__).warning(
            "no installed font has %s, so the PDFs show numbers; see figures/%s",
            next(iter(press.stand_ins)),
            CAPTIONS,
        )

    template = _environment().get_template("page.html")
    content = {
        "results": results,
        "opening": first,
        "sections": sections,
        "scale": atlas.scale,
        "version": metadata.version("censusgrid"),
    }
    # The map takes the room that all else leaves, less a little for its controls.
    room = 0.99 * max_bytes - len(template.render(content).encode())
    with replacing(page) as draft:
        draft.write_bytes(template.render(content, viewer=viewer_data(atlas, room)).encode())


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
        "address": _address,
        "joined": words.joined,
        "length_words": words.length,
    }
    return environment


def _address(picture: Picture) -> str:
    """Quoted, since base64 would inflate the images that are already in base64 inside."""
    return "data:image/svg+xml," + quote(picture.svg, safe=" /:=;,+()")
