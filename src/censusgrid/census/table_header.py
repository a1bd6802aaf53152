"""Finding the columns that a config names, below whatever titles a table starts with."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass

from censusgrid.errors import InputError, listing
from censusgrid.retrieve.labels import positions, suggestion, text_of

Line = Sequence[object]

SEARCHED_LINES = 100
_BY_LETTER = re.compile(r"column ([A-Z]{1,3})")


@dataclass(frozen=True)
class Header:
    line: int | None
    """Counted from 0. None if every column is named by its letter."""
    columns: dict[str, list[int]]
    """The positions that each name could mean."""


def find_header(lines: Sequence[Line], names: Sequence[str]) -> Header | None:
    """The first line that holds all the names."""
    top = lines[:SEARCHED_LINES]
    lettered = {
        name: _position(match[1]) for name in names if (match := _BY_LETTER.fullmatch(name))
    }
    if max(lettered.values(), default=0) >= max(map(len, top), default=0):
        return None
    by_letter = {name: [position] for name, position in lettered.items()}
    if len(lettered) == len(names):
        return Header(None, by_letter)
    for number, line in enumerate(top):
        headings = _headings(line)
        columns = {name: positions(headings, name) for name in names} | by_letter
        if all(columns.values()):
            return Header(number, columns)
    return None


def no_header_error(source: str, lines: Sequence[Line], names: Sequence[str]) -> InputError:
    """Says what the line most like a header lacks."""

    def likeness(headings: list[str]) -> tuple[int, int]:
        return sum(bool(positions(headings, name)) for name in names), sum(map(bool, headings))

    headings = max(map(_headings, lines), key=likeness, default=[])
    if not any(headings):
        return InputError(f"{source} is empty.")
    lacking = [name for name in names if not positions(headings, name)]
    named = [name for name in lacking if not _BY_LETTER.fullmatch(name)] or lacking
    return InputError(
        f"{source} has no column "
        f"{listing(repr(name) + suggestion(name, headings) for name in named)}. "
        f"Its columns seem to be: {listing(filter(None, headings), limit=30)}. "
        "Where a heading is missing or on another row, give the letter, as in `value: column E`."
    )


def letters(position: int) -> str:
    """The spreadsheet name of a column counted from 0."""
    lead, last = divmod(position, 26)
    return (letters(lead - 1) if lead else "") + chr(ord("A") + last)


def cell_text(cell: object) -> str:
    """A cell as a spreadsheet shows it: a date has no time of day."""
    return text_of(cell).removesuffix(" 00:00:00" if isinstance(cell, datetime.date) else "")


def _headings(line: Line) -> list[str]:
    return [cell_text(cell) for cell in line]


def _position(name: str) -> int:
    lead = _position(name[:-1]) + 1 if len(name) > 1 else 0
    return 26 * lead + ord(name[-1]) - ord("A")
