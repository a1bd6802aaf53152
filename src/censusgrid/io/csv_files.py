"""Write a table as a CSV file that is safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from censusgrid.core.files import replacing

Table = Iterator[Sequence[object]]
"""The header, then the rows."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


def labelled(table: Table, labels: Mapping[str, str]) -> Table:
    """With a further column per label, such as the variable's tags."""
    yield [*next(table), *labels]
    yield from ([*row, *labels.values()] for row in table)


def with_kinds(table: Table, kinds: Mapping[Any, str]) -> Table:
    """With a column that says whether the `year` of the row is a census."""
    yield [*(header := next(table)), "counts"]
    yield from ([*row, kinds[row[header.index("year")]]] for row in table)


def write_csv(table: Table, path: str | Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        write_rows(table, file)


def write_rows(table: Table, file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in table)


def rounded(value: float) -> float:
    """To the digits that mean something in a score."""
    return value if isinstance(value, int) else float(f"{value:.6g}")


def as_text(text: str) -> str:
    """Marked so that a spreadsheet does not run it as a formula."""
    # Writers leave a lone carriage return unquoted, where it would start a new row.
    text = text.replace("\r", "\n")
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.13g}"
    return as_text(value) if isinstance(value, str) else value
