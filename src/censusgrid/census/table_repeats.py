"""One count per unit, from however many rows it has."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from censusgrid.census.table_ids import Entry
from censusgrid.census.table_rows import Row
from censusgrid.config.counts import RepeatRule
from censusgrid.errors import InputError, listing

Counted = list[tuple[Row, float | None]]


def combine_rows(
    source: str,
    entries: Sequence[Entry],
    counts: Sequence[float | None],
    rule: RepeatRule,
    notes: list[str],
) -> dict[str, float | None]:
    """A sum with an unknown part is unknown."""
    # A row that is merged into a unit does not repeat the unit's own row.
    groups: dict[tuple[str, str], Counted] = defaultdict(list)
    for entry, count in zip(entries, counts, strict=True):
        assert entry.unit is not None
        groups[entry.unit, entry.id if entry.merged else ""].append((entry.row, count))

    if repeated := {old or unit: rows for (unit, old), rows in groups.items() if len(rows) > 1}:
        _check_repeats(source, repeated, rule)
        action = "Summed" if rule == "sum" else "Took once the count repeated in"
        notes.append(f"{action} the rows of {listing(repeated, limit=5)}.")

    parts: dict[str, list[float | None]] = defaultdict(list)
    for (unit, _), rows in groups.items():
        stated = [count for _, count in rows]
        parts[unit].append(_sum(stated) if rule == "sum" else max(_known(stated), default=None))
    return {unit: _sum(stated) for unit, stated in parts.items()}


def _check_repeats(source: str, repeated: dict[str, Counted], rule: RepeatRule) -> None:
    for name, rows in repeated.items():
        dates = dict.fromkeys(row.date for row, _ in rows)
        if len(dates) > 1:
            raise InputError(
                f"{source} counts {name} on several dates of one year: {listing(dates)}. "
                "Choose one with `where`."
            )
    refused = [
        f"{name} (rows {listing((row.number for row, _ in rows), limit=4)})"
        for name, rows in repeated.items()
        if rule == "error" or (rule == "once" and len(set(_known(c for _, c in rows))) > 1)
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


def _known(counts: Iterable[float | None]) -> list[float]:
    return [count for count in counts if count is not None]


def _sum(counts: Sequence[float | None]) -> float | None:
    return None if None in counts else math.fsum(_known(counts))
