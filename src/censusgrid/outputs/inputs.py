"""`inputs.csv`: the checksum, origin and terms of every file that a study read."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path, PurePosixPath

from censusgrid.config.catalogue import Catalogue
from censusgrid.config.downloads import file_name
from censusgrid.config.fields import download_key
from censusgrid.config.portable import Use
from censusgrid.core.formats import files_behind
from censusgrid.download.cache import checksum, records_of
from censusgrid.io.csv_files import Table

_File = tuple[str, int, str, str]
"""Its name, size, checksum and URL."""


def inputs_table(uses: Sequence[Use], downloads: Mapping[str, Path], catalogue: Catalogue) -> Table:
    """`downloads` has the folder of each download that the study's years needed."""
    yield ["input", "file", "bytes", "sha256", "url", "source", "licence"]
    by_origin: dict[str, list[Use]] = {}
    for use in uses:
        by_origin.setdefault(download_key(use.path) or use.path, []).append(use)
    for origin, sharing in by_origin.items():
        keys = ", ".join(dict.fromkeys(use.key for use in sharing))
        products = [catalogue.product(use.source) for use in sharing if use.source]
        title = products[0].title if products else ""
        stated = [*(use.licence for use in sharing), *(each.licence for each in products)]
        licence = next(filter(None, stated), "")
        if not download_key(sharing[0].path):
            files = _own(sharing[0])
        else:
            files = _fetched(sharing[0], downloads[origin]) if origin in downloads else iter([])
        yield from ([keys, *file, title, licence] for file in files)


def _own(use: Use) -> Iterator[_File]:
    folder = Path(use.path).parent
    for file in files_behind(use.path):
        # A VRT may name a file anywhere, and that folder would tell of the machine.
        within = file.relative_to(folder) if file.is_relative_to(folder) else file.name
        yield str(PurePosixPath(use.name).parent / within), file.stat().st_size, checksum(file), ""


def _fetched(use: Use, folder: Path) -> Iterator[_File]:
    """A record's URL may be private, or that of another study that cached the same file."""
    records = records_of(folder)
    for record, url in zip(records, cycle(use.urls or [each["url"] for each in records])):
        name = file_name(url) + " (the study's window)" * record["window"]
        yield name, record["bytes"], record["sha256"], url
