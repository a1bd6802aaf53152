"""Rows that belong to no polygon: footnotes, totals, and counts that would be lost."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePath

from censusgrid.census.table_ids import Entry
from censusgrid.census.table_numbers import CountReader, readings
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.labels import folded, suggestion, text_of

_TOTAL = re.compile(
    r"\b(?:(?:sub)?total[es]?|totaal|summe|gesamt|insgesamt|zusammen|jumlah|итого|всего)\b",
    re.IGNORECASE,
)
# These are also parts of place names, so they count only alone.
_TOTAL_ALONE = {"sum", "ensemble", "合计", "总计", "小计", "全国", "全省", "全市"}
_FOOTNOTE = re.compile(r"[#*©†]|[(\[]?\w[)\]] |[^\W\d][^:]*(?:: |\uff1a)")

# Among fewer counts, an ordinary unit equals the sum of the rest too often by chance.
FEWEST_SUMMED = 3
LISTED = 10


def drop_text_and_totals(
    entries: Sequence[Entry], reader: CountReader, counts: Sequence[float], notes: list[str]
) -> list[Entry]:
    """The entries without a unit whose counts would be lost."""
    total = math.fsum(counts)
    sum_tells = sum(count > 0 for count in counts) >= FEWEST_SUMMED
    extras = [entry for entry in entries if entry.unit is None]
    # The look of a footnote proves nothing in a table whose units have it too.
    look_tells = bool(extras) and not any(_looks_like_footnote(e) for e in entries if e.unit)
    textual, remaining = [], []
    for entry in extras:
        adds_up = any(math.isclose(count, total) for count in reader.candidates(entry.row))
        if _holds_no_count(entry, reader) or (look_tells and _looks_like_footnote(entry)):
            textual.append(entry)
        elif _is_called_total(entry) or (adds_up and (sum_tells or not entry.id)):
            relation = "" if adds_up else f" (the units' known counts sum to {total:,.15g})"
            # Notes are published, so they name a file without its folder.
            place = PurePath(entry.row.place).name
            notes.append(f"Left out {place} as a total of {text_of(entry.row.value)}{relation}.")
        else:
            remaining.append(entry)
    if textual:
        labels = listing((repr(_label(entry)[:40]) for entry in textual), limit=3)
        notes.append(f"Left out rows with neither a polygon nor a count: {labels}.")
    return remaining


def skipped_note(extras: Sequence[Entry], reader: CountReader) -> str:
    candidates = [reader.candidates(entry.row) for entry in extras]
    amount = math.fsum(max(0, min(numbers, default=0)) for numbers in candidates)
    bound = "" if all(len(numbers) == 1 for numbers in candidates) else "at least "
    return (
        f"Left out {len(extras):,} row(s) without a polygon, holding {bound}{amount:,.15g}, "
        f"as `extra_rows` says: {listing(map(_label, extras), limit=5)}."
    )


def extras_error(source: str, extras: Sequence[Entry], absent: Sequence[str]) -> InputError:
    # Near matches are slow to find, so only the rows that are shown get them.
    shown = [
        f"{repr(entry.id) if entry.id else 'no id'} in row {entry.row.number}"
        + suggestion(entry.id, absent)
        for entry in extras[:LISTED]
    ]
    described = listing([*shown, *(entry.id for entry in extras[LISTED:])], LISTED)
    unmatched = f" Polygons without a row: {listing(absent)}." if absent else ""
    return InputError(
        f"{source} has rows without a polygon: {described}."
        f"{unmatched} Give their counts to a unit with `merge_into`, cut ids out of longer text "
        "with `id_pattern`, leave rows out with `skip_ids`, or set `extra_rows: skip` if the "
        "table covers more than the study."
    )


def _label(entry: Entry) -> str:
    return entry.id or " ".join(filter(None, map(text_of, entry.row.line)))


def _looks_like_footnote(entry: Entry) -> bool:
    # "Source: Census Office, 2020" is a footnote although its second cell is a number.
    first_cell = next(filter(None, map(text_of, entry.row.line)), "")
    return bool(entry.row.table.lines and _FOOTNOTE.match(first_cell))


def _holds_no_count(entry: Entry, reader: CountReader) -> bool:
    # A count such as "1200*" cannot be read, but it is not text.
    is_flawed_count = text_of(entry.row.value)[:1].isdecimal() and not readings(entry.row.value)
    return not reader.candidates(entry.row) and not is_flawed_count


def _is_called_total(entry: Entry) -> bool:
    cells = [entry.id] if entry.id else map(text_of, entry.row.line)
    return any(_TOTAL.search(cell) or folded(cell) in _TOTAL_ALONE for cell in cells)
