"""The account of where a study's downloads came from."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from censusgrid.retrieve.cache import Record

_FILE = ".provenance.json"
_COLUMNS = ["source", "url", "sha256", "bytes", "date", "window", "licence", "note"]


def write_provenance(folder: Path, records: Iterable["Record"], notes: Iterable[str] = ()) -> None:
    rows = [*map(asdict, records), *({"note": note} for note in notes)]
    (folder / _FILE).write_text(json.dumps(rows), encoding="utf-8")


def notes_on(folder: str | Path) -> list[str]:
    return [row["note"] for row in _rows(folder) if "note" in row]


def records_of(folder: str | Path) -> list[dict[str, Any]]:
    return [row for row in _rows(folder) if "note" not in row]


def _rows(folder: str | Path) -> list[dict[str, Any]]:
    return list(json.loads(Path(folder, _FILE).read_bytes()))


def tabulate(
    folders: Iterable[str | Path], licences: Iterable[str | None]
) -> Iterator[Sequence[object]]:
    yield _COLUMNS
    for folder, licence in zip(map(Path, folders), licences, strict=True):
        shared = {"source": folder.name, "licence": licence}
        yield from ([(row | shared).get(name) for name in _COLUMNS] for row in _rows(folder))
