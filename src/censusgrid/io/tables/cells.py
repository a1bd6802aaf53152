"""The cells of a count table: ids that name units, and numbers as offices write them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import product
from numbers import Real
from typing import NamedTuple

from censusgrid.config.census import Counts
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import comparable, folded, suggestion, text_of
from censusgrid.io.tables.rows import Row

MOST_ZEROS_LOST = 3
# What spreadsheets make of a code: ="001" or '001 as text, 1.0 or 11,001 as a number.
_KEPT_AS_TEXT = re.compile(r"=\"(.*)\"|'(\d+)")
_SHOWN_AS_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[,'\u2019]\d{3})+)(?:[.,]00?)?")
_DASH = re.compile(r"[-\u2010-\u2015\u2212]+")
_UNKNOWN = re.compile(r"\.*|:[@a-z]{0,4}|x|#?n[/.]?a\.?|nan|null|none")
# Status letters such as p for provisional. Those that could mean thousands or millions are not.
_STATUS = r"(?!bn)[bcdefinprsuvz]{1,4}|[EPR]"
_FLAG = re.compile(rf"(?<=\d)(?:\s+(?:{_STATUS})|\s*[(\[](?:{_STATUS})[)\]]|[eprEPR])$")
# Unicode normalisation would do this too, but it also makes a digit of a footnote's superscript.
_FULL_WIDTH_SIGNS = str.maketrans("\uff0b\uff0c\uff0d\uff0e", "+,-.")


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


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two before the last three are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}\s'\u2019])(?:\d{{2,3}}(?P=gap))*\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+\u2212]?)(?P<whole>{grouped}|\d+|(?=[{decimal}]\d))"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?"
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def readings(cell: object) -> dict[str, float]:
    """The cell's number under each decimal mark that makes it one."""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return {} if math.isnan(cell) else dict.fromkeys(_NUMBERS, float(cell))
    text = _FLAG.sub("", text_of(cell).translate(_FULL_WIDTH_SIGNS))
    if text.isdecimal() or text.lower().lstrip("+-") in {"inf", "infinity"}:
        return dict.fromkeys(_NUMBERS, float(text))
    found = {mark: pattern.fullmatch(text) for mark, pattern in _NUMBERS.items()}
    return {mark: _value(number) for mark, number in found.items() if number}


class CountReader:
    """Reads counts with the configured decimal mark, or the one that a file's counts show."""

    def __init__(self, spec: Counts, rows_of_units: Sequence[Row]) -> None:
        self._column = spec.value
        self._decimal = spec.decimal
        self._dash = 0.0 if spec.dash == "zero" else None
        self._unknown = {comparable(folded(value)) for value in spec.unknown_values or []}
        self._marks_shown: dict[str, set[str]] = defaultdict(set)
        for row in rows_of_units:
            if len(found := readings(row.value)) == 1 and not self.is_blank(row):
                self._marks_shown[row.table.source].update(found)

    def candidates(self, row: Row) -> set[float]:
        """The numbers that the row's count can be."""
        found = {} if self.is_blank(row) else readings(row.value)
        if self._decimal:
            return {found[self._decimal]} if self._decimal in found else set()
        shown = self._marks_shown[row.table.source] & set(found)
        return {found[mark] for mark in shown or found}

    def read(self, rows: Sequence[Row], notes: list[str]) -> list[float | None]:
        """Each row's count, or None where it is unknown."""
        counts = [self._count(row) for row in rows]
        known = [(row, count) for row, count in zip(rows, counts, strict=True) if count is not None]
        if impossible := [row for row, count in known if not 0 <= count < math.inf]:
            cells = (
                f"{''.join(r.id_parts)} has {text_of(r.value)} ({r.place})" for r in impossible
            )
            raise InputError(
                f"Counts cannot be negative or infinite, but {listing(cells, limit=5)}. "
                "If such a value stands for an unknown count, list it in `unknown_values`."
            )
        for row, count in known:
            if len(set(readings(row.value).values())) > 1:
                reason = "`decimal` says" if self._decimal else "the file's other counts show"
                notes.append(f"Read counts like '{row.value}' as {count:.15g}, as {reason}.")
                break
        if flagged := [row for row, _ in known if _FLAG.search(text_of(row.value))]:
            example = text_of(flagged[0].value)
            notes.append(f"Read {len(flagged):,} count(s) that have a flag, such as '{example}'.")
        if dashes := sum(map(_is_dash, rows)):
            meaning = "unknown. `dash: zero` reads them as 0" if self._dash is None else "0"
            notes.append(f"Read {dashes:,} dash(es) as {meaning}.")
        return counts

    def is_blank(self, row: Row) -> bool:
        """Whether the cell holds a sign in place of a number, or nothing."""
        text = folded(text_of(row.value))
        return (
            bool(_UNKNOWN.fullmatch(text) or _DASH.fullmatch(text))
            or comparable(text) in self._unknown
        )

    def _count(self, row: Row) -> float | None:
        if self.is_blank(row):
            return self._dash if _is_dash(row) else None
        candidates = self.candidates(row)
        if len(candidates) == 1:
            return candidates.pop()
        cell = f"{row.place}, column '{self._column}': '{text_of(row.value)}'"
        found = readings(row.value)
        if candidates:
            raise InputError(
                f'{cell} is {found["."]:.15g} with `decimal: "."` and {found[","]:.15g} with '
                '`decimal: ","`. Set the one that is meant.'
            )
        if found:
            raise InputError(f'{cell} is not a number with `decimal: "{self._decimal}"`.')
        raise InputError(
            f"{cell} is not a number. Correct it or, if it stands for an unknown count, "
            "list it in `unknown_values`."
        )


def _is_dash(row: Row) -> bool:
    return isinstance(row.value, str) and bool(_DASH.fullmatch(folded(row.value)))


def _value(number: re.Match[str]) -> float:
    whole = re.sub(r"\D", "", number["whole"])
    size = float(f"{whole}.{number['fraction'] or 0}{number['exponent'] or ''}")
    return size if number["sign"] in {"", "+"} else -size
