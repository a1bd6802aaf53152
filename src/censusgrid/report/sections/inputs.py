"""The inputs: the layers that the methods saw, what was repaired, and where they came from."""

from collections.abc import Sequence
from pathlib import PurePath
from urllib.parse import urlsplit

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from censusgrid.config.downloads import WITHHELD
from censusgrid.core.arrays import Floats
from censusgrid.errors import listing
from censusgrid.outputs.wording import in_year, length, number
from censusgrid.report.blocks import Block, Collapsible, Gallery, Picture, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.maps import ColourRamp, RasterBand, bands_of, thumbnails
from censusgrid.report.results import Results, value

_COLUMNS = 5
_PER_SHEET = 30
_MAX_LAYERS = 90
# It starts a little darker than the white outside the study area.
_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.08, 1, 24)))
_MAX_ROWS = 500


def covariates_section(results: Results, writer: FigureWriter) -> Section:
    bands = [band for path in results.covariates for band in bands_of(path)]
    if not bands:
        text = f"The study has none, so only the census and any mask place the {results.variable}."
        return Section("covariates", "Covariates", [text])
    starts = range(0, min(len(bands), _MAX_LAYERS), _PER_SHEET)
    sheets = [
        Gallery([_sheet(results, writer, page, bands[start : start + _PER_SHEET])])
        for page, start in enumerate(starts, 1)
    ]
    text = (
        f"The layers from which methods may learn where the {results.variable} lies, after gaps "
        "were filled. Look for one that is shifted, cut off or blank."
    )
    if len(bands) > _MAX_LAYERS:
        text += f" These are the first {_MAX_LAYERS} of {len(bands):,}."
    return Section("covariates", "Covariates", [text, *sheets])


def _sheet(
    results: Results, writer: FigureWriter, page: int, bands: Sequence[RasterBand]
) -> Picture:
    ramp = ColourRamp(_COLOURS, ("low", "high"), _span)
    figure, size = thumbnails(results.maps, bands, min(max(len(bands), 3), _COLUMNS), ramp)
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


def notes_section(results: Results, writer: FigureWriter) -> Section:
    notes = [[row["subject"], row["note"]] for row in results.rows("notes")]
    blocks: list[Block] = [f"Nothing was filled or repaired to map the {results.variable}."]
    if notes:
        blocks = [
            f"What was filled, repaired, skipped or spread by area to map the {results.variable}.",
            _table("Notes of the run", ["Subject", "Note"], notes, 2, "notes"),
        ]
    spread = [
        [results.label(row["year"]), f"{row['level']} {row['id']}", why, number(value(row, "grid"))]
        for row in results.rows("totals", method=results.published)
        if (why := row["spread_by_area"])
    ]
    if spread:
        header = ["Year", "Unit", "Why", f"Count ({results.unit})"]
        caption = f"Units whose {results.variable} {results.published} could not place"
        table = _table(caption, header, spread, 3, "totals")
        blocks.append(Collapsible(f"Units spread by area ({len(spread):,})", [table]))
    return Section("notes", "Repairs", blocks)


def _table(caption: str, header: list[str], rows: list[list[str]], labels: int, file: str) -> Table:
    if len(rows) > _MAX_ROWS:
        caption += f": the first {_MAX_ROWS} of the {len(rows):,} in tables/{file}.csv"
    return Table(caption, header, rows[:_MAX_ROWS], labels, holds_notes=file == "notes")


def sources_section(results: Results, writer: FigureWriter) -> Section:
    if results.simulated:
        text = f"The {results.variable} and every other input are simulated."
        return Section("sources", "Sources", [text])
    files: dict[tuple[str, str, str], list[str]] = {}
    for row in results.rows("inputs"):
        host = None if row["url"].startswith(WITHHELD) else urlsplit(row["url"]).hostname
        source = row["source"] or host or "own file"
        files.setdefault((row["input"], source, row["licence"]), []).append(row["file"])
    rows = [
        [key, source, licence or "not stated", listing((PurePath(each).name for each in names), 3)]
        for (key, source, licence), names in files.items()
    ]
    text = f"The inputs' licences may bind those who pass on these grids of {results.variable}."
    if not all(licence for *_, licence in files):
        text += " Before you publish, give each input that lacks one a licence key in the config."
    caption = "Inputs. Their URLs and checksums are in tables/inputs.csv"
    table = Table(caption, ["Input", "Source", "Licence and credit", "Files"], rows, labels=4)
    return Section("sources", "Sources", [text, table])
