"""A read-only folder that stands in for the web."""

import csv
from pathlib import Path

from censusgrid.config.downloads import file_name
from censusgrid.errors import InputError
from censusgrid.retrieve.cache import Entry, Record, checksum
from censusgrid.retrieve.web import Version


def find_in_mirror(mirror: Path, url: str, sha256: str | None) -> Entry | None:
    """By checksum, whatever the file is called. `index.csv` supplies one that is not given."""
    index = _index(mirror / "index.csv")
    sha256 = sha256 or next((row["sha256"] for row in index if row["url"] == url), None)
    if sha256 is None:
        return None
    candidates = [mirror / row["file"] for row in index if row["sha256"] == sha256]
    if not index:
        candidates = sorted(mirror.rglob("*"), key=lambda path: path.name != file_name(url))
    for path in filter(Path.is_file, candidates):
        if checksum(path) == sha256:
            return Entry("", path, Record.of(path, url, Version()))
    return None


def _index(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        if not {"file", "sha256", "url"} <= set(rows.fieldnames or []):
            raise InputError(f"{path} needs the columns file, sha256 and url.")
        return list(rows)
