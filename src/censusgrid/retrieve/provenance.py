"""The account of where a study's downloads came from."""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path

from censusgrid.core.files import replacing
from censusgrid.retrieve.cache import Record

_FILE = ".provenance.json"
_COLUMNS = ["source", *(field.name for field in fields(Record)), "licence", "note"]


def write_provenance(folder: Path, records: Iterable[Record], notes: Iterable[str] = ()) -> None:
    rows = [*map(asdict, records), *({"note": note} for note in notes)]
    (folder / _FILE).write_text(json.dumps(rows), encoding="utf-8")


def tabulate(
    folders: Iterable[str | Path], licences: Iterable[str | None], path: str | Path
) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, _COLUMNS, lineterminator="\n")
        table.writeheader()
        for folder, licence in zip(map(Path, folders), licences, strict=True):
            rows = json.loads((folder / _FILE).read_bytes())
            table.writerows(row | {"source": folder.name, "licence": licence} for row in rows)
