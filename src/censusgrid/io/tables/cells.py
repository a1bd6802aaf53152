"""The counts in a table's cells, as offices write them."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

from censusgrid.config.census import Counts
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import comparable, folded, loose, text_of
from censusgrid.io.tables.rows import Row

_DASH = re.compile(r"[-\u2010-\u2015\u2212]+")
_UNKNOWN = re.compile(r"\.*|:[@a-z]{0,4}|x|#?n[/.]?a\.?|nan|null|none")
# Status letters such as p for provisional. Those that could mean thousands or millions are not.
_STATUS = r"(?!bn)[bcdefinprsuvz]{1,4}|[EPR]"
_FLAG = re.compile(rf"(?<=\d)(?:\s+(?:{_STATUS})|\s*[(\[](?:{_STATUS})[)\]]|[eprEPR])$")
# Unicode normalisation would do this too, but it also makes a digit of a footnote's superscript.
_FULL_WIDTH_SIGNS = str.maketrans("\uff0b\uff0c\uff0d\uff0e", "+,-.")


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
        self._unknown = {loose(value) for value in spec.unknown_values or []}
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
