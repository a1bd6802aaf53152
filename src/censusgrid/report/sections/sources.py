"""Where the inputs came from, and on what terms."""

from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import urlsplit

from censusgrid.errors import listing
from censusgrid.report.atlas import Atlas
from censusgrid.report.blocks import Block, Section, Table
from censusgrid.report.press import Press

_UNSTATED = "not stated"


def section(atlas: Atlas, press: Press) -> Section:
    results = atlas.results
    own = _grouped(
        ((row["input"], row["source"], row["licence"], row["credit"]), row["file"])
        for row in results.rows("inputs")
    )
    downloads = _grouped(
        ((row["source"], address.hostname or "", row["licence"]), address.path)
        for row in results.rows("downloads")
        if (address := urlsplit(row["url"])).path
    )
    blocks: list[Block] = []
    if results.simulated:
        blocks.append(f"The {results.variable} and every other input are simulated.")
    elif not own and not downloads:
        blocks.append(f"No source or licence is on record for these grids of {results.variable}.")
    else:
        unstated = any(row[2] == _UNSTATED for row in own + downloads)
        blocks.append(
            f"These licences may bind those who pass on the grids of {results.variable}."
            + " Some are not stated: look them up before you publish." * unstated
        )
    if own:
        header = ["Input", "Source", "Licence", "Credit", "Files"]
        blocks.append(Table("Inputs. Checksums are in tables/inputs.csv", header, own, 5))
    if downloads:
        caption = "Downloads. Addresses and checksums are in tables/downloads.csv"
        blocks.append(Table(caption, ["Download", "From", "Licence", "Files"], downloads, 4))
    return Section("sources", "Sources", blocks)


def _grouped(files: Iterable[tuple[tuple[str, ...], str]]) -> list[list[str]]:
    """A row for the files that share their description. Folders are not shown."""
    names: dict[tuple[str, ...], dict[str, None]] = {}
    for description, path in files:
        names.setdefault(description, {})[PurePath(path).name] = None
    return [
        [*(text or _UNSTATED for text in description), listing(each, 3)]
        for description, each in names.items()
    ]
