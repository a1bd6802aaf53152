"""Which unit each row of a count table belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from censusgrid.census.table_rows import Row
from censusgrid.config.counts import Counts
from censusgrid.config.fields import undated
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.labels import comparable, folded, suggestion, text_of

MOST_ZEROS_LOST = 3

# What spreadsheets make of a code: ="001" or '001 as text, 1.0 or 11,001 as a number.
_KEPT_AS_TEXT = re.compile(r"=\"(.*)\"|'(\d+)")
_SHOWN_AS_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,'\u2019]\d{3})+)(?:[.,]00?)?")


class Entry(NamedTuple):
    row: Row
    id: str
    unit: str | None
    """None if no polygon has the id."""
    merged: bool = False


class IdIndex:
    """Looks ids up exactly or, failing that, without case, spaces and leading zeros."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._exact = {text_of(known): known for known in ids}
        self._loose: dict[str, list[str]] = defaultdict(list)
        for text, known in self._exact.items():
            self._loose[_loose(text)].append(known)

    def find(self, text: str) -> list[str]:
        return [self._exact[text]] if text in self._exact else self._loose.get(_loose(text), [])


def assign_units(
    rows: Sequence[Row], unit_ids: Sequence[str], spec: Counts, notes: list[str]
) -> list[Entry]:
    """Every row with its unit, but for those that `skip_ids` names."""
    units = IdIndex(unit_ids)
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


def _named_ids(names: Iterable[str], ids: Sequence[str]) -> dict[str, str]:
    """The table's ids that a setting names, each with the setting's spelling of it."""
    if not (names := list(names)):
        return {}
    index = IdIndex(ids)
    return {text: name for name in names for text in index.find(text_of(name))}


def _unit_of(row: Row, text: str, units: IdIndex, spelled_exactly: set[str]) -> str | None:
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


def _target(name: str, units: IdIndex, unit_ids: Sequence[str]) -> str:
    found = units.find(text_of(name))
    if len(found) != 1:
        raise InputError(
            f"`merge_into` names '{name}', which is not the id of a polygon"
            f"{suggestion(name, unit_ids)}."
        )
    return found[0]


def _row_ids(rows: Sequence[Row], units: IdIndex, spec: Counts, notes: list[str]) -> list[str]:
    codes = [row.id_parts for row in rows]
    if not codes:
        return []
    pattern = undated(spec.id_pattern)
    widths = undated(spec.id_widths) or _lost_widths(rows, units, pattern)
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


def _lost_widths(rows: Sequence[Row], units: IdIndex, pattern: str | None) -> Sequence[int]:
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
    return [0, *range(longest, longest + MOST_ZEROS_LOST + 1)]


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
