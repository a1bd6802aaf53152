"""What a bundle holds: the results that may be passed on, and what describes them."""

import csv
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from censusgrid.bundle import stac, texts
from censusgrid.bundle.archive import CHECKSUMS
from censusgrid.bundle.styles import style
from censusgrid.bundle.versions import versions
from censusgrid.bundle.withholding import for_others
from censusgrid.config.publication import Publication
from censusgrid.publish.contents import FILE_NAME, Contents


def members_of(
    results: Path,
    files: Iterable[str | Path],
    settings: Mapping[str, Any],
    simulated: bool,
    private_words: Mapping[str, str] | None = None,
) -> dict[str, Path | str]:
    """`files` lie within `results`. Whatever else is there may be stale, or the user's own.

    Those that may not be passed on are left out. `settings` and `private_words` are `Portable`'s.
    """
    found = {
        file.relative_to(results).as_posix(): file
        for path in map(Path, files)
        for file in [path, *path.rglob("[!.]*")]
        if file.is_file()
    }
    contents = Contents.load(results / FILE_NAME)
    publication = Publication(**settings["publication"])
    members = for_others(found, settings, private_words or {})
    members |= _styles(results, contents)
    members |= stac.catalogue(contents, publication, results)
    with (results / "tables/inputs.csv").open(encoding="utf-8", newline="") as inputs:
        checksums = {row["url"]: row["sha256"] for row in csv.DictReader(inputs)}
    members |= {"config.yaml": texts.config(settings, checksums), "versions.txt": versions()}
    members["README.md"] = texts.readme(contents, publication, [*members, CHECKSUMS], simulated)
    return members


def _styles(results: Path, contents: Contents) -> dict[str, str]:
    """Years and methods share their classes, so that their maps can be compared."""
    styles = {}
    for size in contents.resolutions:
        published = (contents.grid(contents.methods[0], year, size) for year in contents.years)
        text = style((results / name for name in published), contents.variable["unit"])
        for method, year in product(contents.methods, contents.years):
            styles[contents.grid(method, year, size).removesuffix(".tif") + ".qml"] = text
    return styles
