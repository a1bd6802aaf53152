"""A bundle: the results that may be passed on, in a zip whose bytes follow from them alone."""

import csv
import hashlib
import html
import io
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from censusgrid.bundle import descriptions
from censusgrid.config.outputs import Publication
from censusgrid.core.files import replacing
from censusgrid.io.contents import FILE_NAME, Contents
from censusgrid.outputs.wording import joined

_REPORT, _CAPTIONS = "report.html", "figures/captions.txt"
_WITH_NOTES = ["tables/notes.csv", "summary.txt"]
# The report's template escapes all text, so none can pass for these tags.
_PICTURE = re.compile(r'(?s)<figure [^>]*data-name="([^"]*)" data-inputs="([^"]*)">.*?</figure>')
_NOTES = re.compile(r"(?s)<table data-notes>.*?</table>")
CHECKSUMS = "SHA256SUMS"
# Stored as they are, these can also be read in place by GDAL's /vsizip/.
_COMPRESSED = (".tif", ".png", ".parquet", ".gz", ".zip")
_CHUNK = 1 << 20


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
    found = {Path(file).relative_to(results).as_posix(): Path(file) for file in files}
    contents = Contents.load(results / FILE_NAME)
    publication = Publication(**settings["publication"])
    members = for_others(found, settings, private_words or {})
    members |= descriptions.styles(contents, results)
    members |= descriptions.catalogue(contents, publication, results)
    with (results / "tables/inputs.csv").open(encoding="utf-8", newline="") as inputs:
        checksums = {row["url"]: row["sha256"] for row in csv.DictReader(inputs)}
    members["config.yaml"] = descriptions.config(settings, checksums)
    members["versions.txt"] = descriptions.versions()
    members["README.md"] = descriptions.readme(
        contents, publication, [*members, CHECKSUMS], simulated
    )
    return members


def write_archive(members: Mapping[str, Path | str], path: str | Path) -> None:
    """Each member is a file or a text."""
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        sums = [f"{_add(archive, name, members[name])}  {name}\n" for name in sorted(members)]
        _add(archive, CHECKSUMS, "".join(sums))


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
        case ("uncorrected", "weighted", *_):
            # It is the weight itself, times one number.
            return f"covariates.{settings['weighted']['by'].partition('.')[0]}" in shared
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


def _add(archive: ZipFile, name: str, content: Path | str) -> str:
    entry = ZipInfo(name)
    entry.compress_type = ZIP_STORED if name.endswith(_COMPRESSED) else ZIP_DEFLATED
    entry.external_attr = 0o100644 << 16
    digest = hashlib.sha256()
    with (
        content.open("rb") if isinstance(content, Path) else io.BytesIO(content.encode()) as source
    ):
        # The size decides on Zip64 before the first byte is written.
        entry.file_size = source.seek(0, io.SEEK_END)
        source.seek(0)
        with archive.open(entry, "w") as target:
            while chunk := source.read(_CHUNK):
                digest.update(chunk)
                target.write(chunk)
    return digest.hexdigest()
