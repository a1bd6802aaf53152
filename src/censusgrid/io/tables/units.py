"""The unit that each row of a count table names, and the rows that name none."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, product
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from censusgrid.config.census import Counts
from censusgrid.core.arrays import Floats
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import comparable, folded, suggestion, text_of
from censusgrid.io.tables.cells import CountReader, readings
from censusgrid.io.tables.rows import Row, year_of
from censusgrid.io.tables.totals import (
    TOTAL_WORDS,
    Rounding,
)

_MOST_ZEROS_LOST = 3
# What spreadsheets make of a code: ="001" or '001 as text, 1.0 or 11,001 as a number.
_KEPT_AS_TEXT = re.compile(r"=\"(.*)\"|'(\d+)")
_SHOWN_AS_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,'\u2019]\d{3})+)(?:[.,]00?)?")
_TOTAL = re.compile(rf"\b(?:{TOTAL_WORDS}|全 *[国省市])\b", re.IGNORECASE)
_CREDIT = re.compile(r"©|(?:data )?(?:sources?|quelle|fuente|fonte|bron)\s*:", re.IGNORECASE)
# Also what cannot be read as one, such as "1200*", "<5" or "about 30".
_COUNT = re.compile(r"\W*(?:[^\W\d]+\W+)?\d")
_LARGE_NUMBER = re.compile(r"\d{3}")
_LISTED = 10


class Entry(NamedTuple):
    row: Row
    id: str
    unit: str | None
    """None if no polygon has the id."""
    merged: bool = False


def assign_units(
    rows: Sequence[Row], unit_ids: Sequence[str], spec: Counts, notes: list[str]
) -> list[Entry]:
    """Every row with its unit, but for those that `skip_ids` names."""
    units = _IdIndex(unit_ids)
    ids = _row_ids(rows, units, spec, notes)
    spelled_exactly = set(ids) & set(map(text_of, unit_ids))
    skipped = _named_ids(spec.skip_ids or [], ids)
    merged = _named_ids(spec.merge_into, ids)

    entries = []
    for row, text in zip(rows, ids, strict=True):
        if text in merged:
            target = _target(spec.merge_into[merged[text]], units, unit_ids)
            entries.append(Entry(row, text, target, merged=True))
        elif text not in skipped:
            entries.append(Entry(row, text, _unit_of(row, text, units, spelled_exactly)))

    if skipped:
        notes.append(f"Left out the rows of {listing(skipped)}, as `skip_ids` says.")
    if moves := {f"{entry.id} to {entry.unit}": None for entry in entries if entry.merged}:
        notes.append(f"Gave the count of {listing(moves)}, as `merge_into` says.")
    if respelled := {
        f"'{entry.id}' as '{entry.unit}'": None
        for entry in entries
        if entry.unit is not None and not entry.merged and entry.id != text_of(entry.unit)
    }:
        notes.append(f"Matched ids that are spelled differently: {listing(respelled, limit=3)}.")
    return entries


def uncounted_rows(
    entries: Sequence[Entry], reader: CountReader, counts: dict[str, float], notes: list[str]
) -> list[Entry]:
    """The rows without a polygon whose people are in no unit: all but text and totals."""
    by_label: dict[str, list[Entry]] = defaultdict(list)
    textual: list[Entry] = []
    for entry in entries:
        if entry.unit is None:
            (by_label[_label(entry)] if _holds_count(entry, reader) else textual).append(entry)
    if textual:
        labels = listing((repr(_label(entry)[:40]) for entry in textual), limit=3)
        notes.append(f"Left out rows with neither a polygon nor a count: {labels}.")
    if not by_label:
        return []
    if totals := _totals(by_label.values(), entries, reader, counts):
        # Notes are published, so they name a file without its folder.
        places = (
            f"{PurePath(place).name} as a total of {text_of(entry.row.value)}"
            for place, entry in totals.items()
        )
        notes.append(f"Left out {listing(places, limit=3)}.")
    return [entry for rows in by_label.values() for entry in rows if entry.row.place not in totals]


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
        f"{suggestion(entry.id, absent)} with {text_of(entry.row.value)}"
        for entry in extras[:_LISTED]
    ]
    described = listing([*shown, *(entry.id for entry in extras[_LISTED:])], _LISTED)
    unmatched = f" Polygons without a row: {listing(absent)}." if absent else ""
    return InputError(
        f"{source} has rows without a polygon: {described}."
        f"{unmatched} Give their counts to a unit with `merge_into`, cut ids out of longer text "
        "with `id_pattern`, leave rows out with `skip_ids`, or set `extra_rows: skip` if the "
        "table covers more than the study."
    )


class _IdIndex:
    """Looks ids up exactly or, failing that, without case, spaces and leading zeros."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._exact = {text_of(known): known for known in ids}
        self._loose: dict[str, list[str]] = defaultdict(list)
        for text, known in self._exact.items():
            self._loose[_loose(text)].append(known)

    def find(self, text: str) -> list[str]:
        return [self._exact[text]] if text in self._exact else self._loose.get(_loose(text), [])


def _named_ids(names: Iterable[str], ids: Sequence[str]) -> dict[str, str]:
    """The table's ids that a setting names, each with the setting's spelling of it."""
    if not (names := list(names)):
        return {}
    index = _IdIndex(ids)
    return {text: name for name in names for text in index.find(text_of(name))}


def _unit_of(row: Row, text: str, units: _IdIndex, spelled_exactly: set[str]) -> str | None:
    found = units.find(text)
    if len(found) > 1:
        raise InputError(
            f"{row.place}: the id '{text}' could be {' or '.join(map(repr, found))}. "
            "Say which with `id_widths` or `merge_into`."
        )
    # Beside a row 001, a row 01 is something else: often the unit's parent.
    if not found or (text not in spelled_exactly and text_of(found[0]) in spelled_exactly):
        return None
    return found[0]


def _target(name: str, units: _IdIndex, unit_ids: Sequence[str]) -> str:
    found = units.find(text_of(name))
    if len(found) != 1:
        raise InputError(
            f"`merge_into` names '{name}', which is not the id of a polygon"
            f"{suggestion(name, unit_ids)}."
        )
    return found[0]


def _row_ids(rows: Sequence[Row], units: _IdIndex, spec: Counts, notes: list[str]) -> list[str]:
    codes = [row.id_parts for row in rows]
    if not codes:
        return []
    pattern = spec.id_pattern
    widths = spec.id_widths or _lost_widths(rows, units, pattern)
    if len(widths) != len(codes[0]):
        raise InputError(
            f"{rows[0].table.source}: `id_widths` needs one number for each `id` column, "
            f"which makes {len(codes[0])}."
        )
    if any(widths):
        notes.append(f"Put back leading zeros in the id columns, to widths of {listing(widths)}.")
    if pattern:
        notes.append(f"Took each id from its cell with `id_pattern` {pattern}.")
    return [_build_id(code, widths, pattern) for code in codes]


def _lost_widths(rows: Sequence[Row], units: _IdIndex, pattern: str | None) -> Sequence[int]:
    """The zeros to put back inside a split code, so that 1 and 1 join as 01001 and not as 11."""
    codes = list(dict.fromkeys(row.id_parts for row in rows))
    _, *later_columns = zip(*codes, strict=True)
    # Zeros at the very front do not stand in the way of a match.
    options = list(product([0], *map(_possible_widths, later_columns)))
    if len(options) == 1:
        return options[0]

    outcomes: dict[tuple[tuple[str, ...], ...], Sequence[int]] = {}
    for widths in options:
        outcome = tuple(tuple(units.find(_build_id(code, widths, pattern))) for code in codes)
        outcomes.setdefault(outcome, widths)
    found = {widths: len(set(outcome) - {()}) for outcome, widths in outcomes.items()}
    most = max(found.values())
    best = [widths for widths, count in found.items() if count == most]
    if len(best) > 1:
        raise InputError(
            f"{rows[0].place}: the id {' + '.join(rows[0].id_parts)} has lost leading zeros that "
            f"can be put back in several ways. Set `id_widths`, for example to {list(best[-1])}."
        )
    return best[0]


def _possible_widths(parts: Sequence[str]) -> list[int]:
    numbers = [part for part in map(_digits, parts) if part.isdecimal()]
    if not numbers or any(len(number) > 1 and number.startswith("0") for number in numbers):
        return [0]
    longest = max(map(len, numbers))
    return [0, *range(longest, longest + _MOST_ZEROS_LOST + 1)]


def _build_id(parts: Sequence[str], widths: Sequence[int], pattern: str | None) -> str:
    if len(parts) > 1 or any(widths):
        parts = [
            digits.zfill(width) if (digits := _digits(part)).isdecimal() else part
            for part, width in zip(parts, widths, strict=True)
        ]
    text = "".join(parts)
    match = re.search(pattern, text) if pattern else None
    return "".join(match.groups("")).strip() if match else text


def _digits(text: str) -> str:
    if quoted := _KEPT_AS_TEXT.fullmatch(text):
        return "".join(quoted.groups(""))
    number = _SHOWN_AS_NUMBER.fullmatch(text)
    return re.sub(r"\D", "", number[1]) if number else text


def _loose(text: str) -> str:
    return comparable(_digits(folded(text)))


def _totals(
    namesakes: Iterable[list[Entry]],
    entries: Sequence[Entry],
    reader: CountReader,
    counts: dict[str, float],
) -> dict[str, Entry]:
    """By their place, the rows that are the sum of all units, or of those next to them."""
    everyone = np.array(list(counts.values()))
    rounding = Rounding(everyone)

    def is_total(rows: list[Entry], units: Floats) -> bool:
        """Several rows may split the total by sex or age, with or without the total itself."""
        stated = np.array([max(reader.candidates(entry.row), default=np.nan) for entry in rows])
        total, parts, named = units.sum(), int(np.count_nonzero(units)), _is_named_total(rows[0])
        slack = np.minimum(rounding.slack(parts * len(rows)), total * (0.01 if named else 0.001))
        times = np.round(stated.sum() / total) if abs(stated.max() - total) < slack else 1
        is_telling = named or (parts > 2 and total > 100)
        return bool(is_telling and abs(stated.sum() - times * total) <= slack)

    totals = [entry for rows in namesakes if is_total(rows, everyone) for entry in rows]
    # Among the many blocks of a table, some add up to a row's count by chance, so it needs a name.
    runs = [list(run) for _, run in groupby(entries, lambda entry: entry.unit is None)]
    for at, run in enumerate(runs):
        for entry in filter(_is_named_total, run if run[0].unit is None else []):
            for block in runs[max(at - 1, 0) : at] + runs[at + 1 : at + 2]:
                units = {each.unit or "" for each in block}
                if is_total([entry], np.array([counts.get(unit, 0) for unit in units])):
                    totals.append(entry)
    return {entry.row.place: entry for entry in totals}


def _is_named_total(entry: Entry) -> bool:
    return bool(_TOTAL.search(_label(entry)))


def _label(entry: Entry) -> str:
    return entry.id or " ".join(filter(None, map(text_of, entry.row.line)))


def _holds_count(entry: Entry, reader: CountReader) -> bool:
    row = entry.row
    cells = [] if reader.is_blank(row) else [text_of(row.value)]
    # In a remark such as "more than 5000", a number may be a count unless it is a year.
    numbers = [
        text
        for text in cells
        if _COUNT.match(text) or (_LARGE_NUMBER.search(text) and not year_of(text))
    ]
    if width := row.table.width:
        # An unquoted delimiter pushes the count beyond the header, and a missing one pulls it in.
        numbers += filter(_COUNT.match, map(text_of, row.line[width:]))
        if 1 < len(row.line) < width and row.value == "":
            numbers += filter(readings, [text_of(row.line[-1])])
    # "Source: Census Office, 2020" is split into cells like any other line.
    is_credit = _CREDIT.match(text_of(row.line[0])) and all(map(year_of, numbers))
    return bool(numbers) and not is_credit
