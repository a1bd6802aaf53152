"""Where the inputs came from, and on what terms."""

from pathlib import PurePath
from urllib.parse import urlsplit

from censusgrid.config.portable import WITHHELD
from censusgrid.errors import listing
from censusgrid.report.blocks import Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData


def section(map_data: MapData, writer: FigureWriter) -> Section:
    results = map_data.results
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
