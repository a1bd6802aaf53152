"""Take out of the results what would give away an input's values or a private URL."""

import html
import re
from collections.abc import Collection, Mapping
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from censusgrid.report.words import joined

_REPORT, _CAPTIONS = "report.html", "figures/captions.txt"
_WITH_NOTES = ["tables/notes.csv", "summary.txt"]
# The report's template escapes all text, so none can pass for these tags.
_PICTURE = re.compile(r'(?s)<figure [^>]*data-name="([^"]*)" data-inputs="([^"]*)">.*?</figure>')
_NOTES = re.compile(r"(?s)<table data-notes>.*?</table>")


def for_others(
    files: Mapping[str, Path], settings: Mapping[str, Any], private_words: Mapping[str, str]
) -> dict[str, Path | str]:
    """`files` are by their names in the bundle. They include the report."""
    members: dict[str, Path | str] = {
        name: _reworded(_text(file), private_words) if name in _WITH_NOTES else file
        for name, file in files.items()
        if _may_leave(name, settings)
    }
    page, removed = _without_pictures(_text(files[_REPORT]), settings["publication"]["share"])
    members[_REPORT] = _NOTES.sub(lambda table: _reworded_cells(table[0], private_words), page)
    for name, suffix in product(removed, ("pdf", "svg")):
        members.pop(f"figures/{name}.{suffix}", None)
    if _CAPTIONS in files:
        captions = _text(files[_CAPTIONS]).split("\n\n")
        members[_CAPTIONS] = "\n\n".join(it for it in captions if it.split("\n")[0] not in removed)
    return members


def _may_leave(name: str, settings: Mapping[str, Any]) -> bool:
    shared = settings["publication"]["share"]
    match PurePosixPath(name).parts:
        case ("compare", other, *_):
            # Our grid less the difference is the product.
            return f"compare.{other}" in shared
        case ("tables", "sdg_cells.csv"):
            # It states the built-up land of every cell.
            covariates = (layer.partition(".")[0] for layer in settings["sdg"]["built"])
            return all(f"covariates.{each}" in shared for each in covariates)
        case ("covariates", *_) | ("tables", "downloads.csv"):
            return False
    return True


def _without_pictures(page: str, shared: Collection[str]) -> tuple[str, set[str]]:
    """Those of inputs that are not shared. Also returns their names."""
    removed = set()

    def in_place_of(picture: re.Match[str]) -> str:
        if not (private := [each for each in picture[2].split() if each not in shared]):
            return picture[0]
        removed.add(picture[1])
        return f'<p class="small">This copy leaves out a picture of {joined(private)}.</p>'

    return _PICTURE.sub(in_place_of, page), removed


def _reworded_cells(table: str, words: Mapping[str, str]) -> str:
    return re.sub(
        "(?<=<td>)[^<]*", lambda cell: html.escape(_reworded(html.unescape(cell[0]), words)), table
    )


def _reworded(text: str, words: Mapping[str, str]) -> str:
    """The longest first, since a URL holds its file's name."""
    for pattern in sorted(words, key=len, reverse=True):
        text = re.sub(rf"(?<![\w-]){pattern}(?![\w-])", words[pattern], text)
    return text


def _text(path: Path) -> str:
    return path.read_bytes().decode()
