"""Rows that do not pair off with the polygons: several for one unit, or none for a row."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath

import numpy as np
import pandas as pd

from censusgrid.config.census import RepeatRule
from censusgrid.core.arrays import Floats
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import as_text, suggestion, text_of
from censusgrid.io.tables.cells import CountReader, Entry, readings
from censusgrid.io.tables.rows import year_of
from censusgrid.io.tables.totals import TOTAL_WORDS, Rounding, UnclearTotalError, rows_to_add

_TOTAL = re.compile(rf"\b(?:{TOTAL_WORDS}|全 *[国省市])\b", re.IGNORECASE)
_CREDIT = re.compile(r"©|(?:data )?(?:sources?|quelle|fuente|fonte|bron)\s*:", re.IGNORECASE)
# Also what cannot be read as one, such as "1200*", "<5" or "about 30".
_COUNT = re.compile(r"\W*(?:[^\W\d]+\W+)?\d")
_LARGE_NUMBER = re.compile(r"\d{3}")
_LISTED = 10

Counted = list[tuple[Entry, float | None]]


def combine_rows(
    source: str, counted: Counted, rule: RepeatRule, notes: list[str]
) -> dict[str, float | None]:
    """One count per unit. A sum with an unknown part is unknown."""
    if repeated := {old or unit: r for (unit, old), r in _by_unit(counted).items() if len(r) > 1}:
        _check_repeats(source, repeated, rule)
        action = "Took once the count repeated in" if rule == "once" else "Summed"
        notes.append(f"{action} the rows of {listing(repeated, limit=5)}.")
        if rule == "sum":
            counted = _without_totals(source, counted, notes)
    parts: dict[str, list[float | None]] = defaultdict(list)
    for (unit, _), rows in _by_unit(counted).items():
        parts[unit] += [max(_known(rows), default=None)] if rule == "once" else [c for _, c in rows]
    return {
        unit: None if None in stated else math.fsum(filter(None, stated))
        for unit, stated in parts.items()
    }


def _group(entry: Entry) -> tuple[str, str]:
    """A row that is merged into a unit does not repeat the unit's own row."""
    return entry.unit or "", entry.id if entry.merged else ""


def _by_unit(counted: Counted) -> dict[tuple[str, str], Counted]:
    groups = defaultdict(list)
    for entry, count in counted:
        groups[_group(entry)].append((entry, count))
    return groups


def _known(rows: Counted) -> list[float]:
    return [count for _, count in rows if count is not None]


def _check_repeats(source: str, repeated: dict[str, Counted], rule: RepeatRule) -> None:
    for name, rows in repeated.items():
        if len(dates := dict.fromkeys(entry.row.date for entry, _ in rows)) > 1:
            raise InputError(
                f"{source} counts {name} on several dates of one year: {listing(dates)}. "
                "Choose one with `where`."
            )
    refused = [
        f"{name} (rows {listing((entry.row.number for entry, _ in rows), limit=4)})"
        for name, rows in repeated.items()
        if rule == "error" or (rule == "once" and len(set(_known(rows))) > 1)
    ]
    if refused and rule == "once":
        raise InputError(
            f"{source} has different counts for {listing(refused)}. If each row holds a part of "
            "its unit, set `repeated_rows: sum`."
        )
    if refused:
        raise InputError(
            f"{source} has duplicate rows for {listing(refused)}. Choose among them with `year` "
            "or `where`, or set `repeated_rows` to `sum` (parts of a unit) or `once` (copies)."
        )


def _without_totals(source: str, counted: Counted, notes: list[str]) -> Counted:
    """Of a total and its parts, only one is kept."""
    entries = [entry for entry, _ in counted]
    tables = {entry.row.table.source: entry.row.table.whole for entry in entries}
    places = [(entry.row.table.source, entry.row.number) for entry in entries]
    cells = pd.concat({name: whole() for name, whole in tables.items()}).loc[places]
    # Eurostat's ids hold the labels too, as in "A,F,Y15,DE11".
    keys = ["".join(entry.row.id_parts).replace(entry.id, "").split(",") for entry in entries]
    labels = pd.concat([cells.droplevel(1).reset_index(), pd.DataFrame(keys)], axis=1)
    labels = labels.set_axis(map(str, range(labels.shape[1])), axis=1).apply(as_text)
    units = pd.Series(["\0".join(_group(entry)) for entry in entries], dtype=object)
    try:
        keep = rows_to_add(labels, units, pd.Series([count for _, count in counted], dtype=float))
    except UnclearTotalError as doubt:
        raise InputError(
            f"{source} may hold totals beside their parts, since {doubt}. Choose the rows with "
            "`where` or, if none of them is a total, set `repeated_rows: sum_all`."
        ) from None
    if not keep.all():
        notes.append(
            f"Counted totals and their parts once: added {keep.sum():,} of {len(keep):,} rows."
        )
    return [each for each, kept in zip(counted, keep, strict=True) if kept]


def uncounted_rows(
    entries: Sequence[Entry], reader: CountReader, counts: dict[str, float], notes: list[str]
) -> list[Entry]:
    """The rows without a polygon whose people are in no unit: all but text and totals."""
    extras = [entry for entry in entries if entry.unit is None]
    if textual := [entry for entry in extras if not _holds_count(entry, reader)]:
        labels = listing((repr(_label(entry)[:40]) for entry in textual), limit=3)
        notes.append(f"Left out rows with neither a polygon nor a count: {labels}.")
    if len(textual) == len(extras):
        return []
    rounding = Rounding(np.array(list(counts.values())))

    def is_total(rows: list[Entry], units: Floats) -> bool:
        """Several rows may split the total by sex or age, with or without the total itself."""
        stated = np.array([max(reader.candidates(entry.row), default=np.nan) for entry in rows])
        total, parts, named = units.sum(), int(np.count_nonzero(units)), _is_named_total(rows[0])
        slack = np.minimum(rounding.slack(parts * len(rows)), total * (0.01 if named else 0.001))
        times = np.round(stated.sum() / total) if abs(stated.max() - total) < slack else 1
        is_telling = named or (parts > 2 and total > 100)
        return bool(is_telling and abs(stated.sum() - times * total) <= slack)

    by_label = defaultdict(list)
    for entry in extras:
        if _holds_count(entry, reader):
            by_label[_label(entry)].append(entry)
    everyone = np.array(list(counts.values()))
    totals = {id(e): e for rows in by_label.values() if is_total(rows, everyone) for e in rows}
    # Among the many blocks of a table, some add up to a row's count by chance, so it needs a name.
    runs = [list(run) for _, run in groupby(entries, lambda entry: entry.unit is None)]
    for at, run in enumerate(runs):
        for entry in filter(_is_named_total, run if run[0].unit is None else []):
            for block in runs[max(at - 1, 0) : at] + runs[at + 1 : at + 2]:
                units = {each.unit or "" for each in block}
                if is_total([entry], np.array([counts.get(unit, 0) for unit in units])):
                    totals[id(entry)] = entry
    if totals:
        # Notes are published, so they name a file without its folder.
        places = (
            f"{PurePath(entry.row.place).name} as a total of {text_of(entry.row.value)}"
            for entry in totals.values()
        )
        notes.append(f"Left out {listing(places, limit=3)}.")
    return [entry for rows in by_label.values() for entry in rows if id(entry) not in totals]


def _is_named_total(entry: Entry) -> bool:
    return bool(_TOTAL.search(_label(entry)))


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
