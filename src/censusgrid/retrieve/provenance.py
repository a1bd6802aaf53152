"""The account of where a study's downloads came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from censusgrid.retrieve.cache import Cache, Entry

_FILE = ".provenance.json"
_COLUMNS = ["source", "url", "sha256", "bytes", "date", "window", "licence", "note"]


def row_of(entry: Entry) -> dict[str, Any]:
    """The date stays in the cache, so that the same download always gives the same bytes."""
    facts = {name: getattr(entry.record, name) for name in ("url", "sha256", "bytes", "window")}
    return facts | {"key": entry.key}


def write_provenance(folder: Path, rows: list[dict[str, Any]], notes: Iterable[str] = ()) -> None:
    text = json.dumps([*rows, *({"note": note} for note in notes)])
    (folder / _FILE).write_text(text, encoding="utf-8")


def notes_on(folder: str | Path) -> list[str]:
    return [row["note"] for row in rows_of(folder) if "note" in row]


def records_of(folder: str | Path) -> list[dict[str, Any]]:
    """The files that were read, which leaves out tiles that were absent or missed the study."""
    return [row for row in rows_of(folder) if row.get("bytes")]


def rows_of(folder: str | Path) -> list[dict[str, Any]]:
    return list(json.loads(Path(folder, _FILE).read_bytes()))


def tabulate(
    folders: Iterable[str | Path], licences: Iterable[str | None]
) -> Iterator[Sequence[object]]:
    cache = Cache.from_environment(online=False)
    yield _COLUMNS
    for folder, licence in zip(map(Path, folders), licences, strict=True):
        for row in [*records_of(folder), *({"note": note} for note in notes_on(folder))]:
            row |= {"source": folder.name, "licence": licence}
            if "key" in row and (entry := cache.find(row["key"])):
                row["date"] = entry.record.date
            yield [row.get(name) for name in _COLUMNS]
