"""Several rows for one unit: copies of its count, or its parts, perhaps among their totals."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from censusgrid.config.census import RepeatRule
from censusgrid.core.arrays import Bools
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import as_text
from censusgrid.io.tables.totals import (
    NOISE,
    Rounding,
    Sums,
    UnclearTotalError,
    Verdict,
    is_called_total,
)
from censusgrid.io.tables.units import Entry

MOST_LABELS = 400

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


def dimensions(labels: pd.DataFrame, units: pd.Series) -> list[str]:
    """The fewest columns that tell a unit's rows apart, such as sex and age."""
    codes = labels.apply(lambda each: pd.factorize(each)[0])
    units = pd.Series(pd.factorize(units)[0], labels.index)

    def distinct(names: list[str]) -> int:
        return int(codes.groupby([units, *names]).ngroups)

    def uselessness(name: str) -> tuple[int, float]:
        """Measurements go first, and codes before the words that they stand for."""
        return codes[name].max(), -sum(map(str.isalpha, "".join(labels[name].unique())))

    kept = [name for name in labels if codes[name].max() > 0]
    needed = distinct(kept)
    for name in sorted(kept, key=uselessness, reverse=True):
        if distinct(others := [each for each in kept if each != name]) == needed:
            kept = others
    return kept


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
        keep = _rows_to_add(labels, units, pd.Series([count for _, count in counted], dtype=float))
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


def _rows_to_add(labels: pd.DataFrame, units: pd.Series, counts: pd.Series) -> Bools:
    """The rows that count everyone once. `labels` are their other cells, as text."""
    names, rounding = dimensions(labels, units), Rounding(counts.to_numpy())
    keys = labels[names].assign(_unit=units)
    keys["_place"] = (keys.groupby(list(keys)).cumcount() + 1).astype(str)
    for name in ["_place", *names]:
        line = keys.groupby([each for each in keys if each != name]).ngroup()
        if line.is_unique or not counts.any():
            continue
        own, variety = counts[keys.index], keys[name].nunique()
        keep = np.ones(len(keys), bool)
        # Labels such as the names of villages do not recur, so they cannot be compared.
        filled = len(keys) / (line.nunique() * variety)
        recurs = variety <= MOST_LABELS and filled > 0.01 and len(keys) >= 2 * variety
        if name == "_place" or filled < 0.6 or not recurs:
            keep = _largest_if_total(own, line, rounding)
        if keep.all() and (recurs or (filled > 0.6 and variety <= MOST_LABELS)):
            keep = _by_label(own, line, keys[name], rounding)
        if keep.all() and (named := set(filter(is_called_total, keys[name].unique()))):
            raise UnclearTotalError(f"'{min(named)}' is not the sum of the other rows")
        keys = keys[keep].copy()
        if not keep.all() and not line[keep].duplicated().any():
            keys[name] = ""
    return counts.index.isin(keys.index)


def _largest_if_total(counts: pd.Series, line: pd.Series, rounding: Rounding) -> Bools:
    """Under a total, each level of subtotals holds the same people once more."""
    groups = counts.groupby(line)
    largest, size = groups.max(), groups.size()
    rest = groups.sum() - largest
    levels = (rest / largest).round().clip(lower=1)
    all_equal = (counts[counts > 0].groupby(line).min() == largest[largest > 0]).reindex(size.index)
    telling = (groups.count() == size) & all_equal.eq(False)
    totals, sums = largest[telling].to_numpy(), (rest - (levels - 1) * largest)[telling].to_numpy()
    verdict = rounding.judge(totals, sums, size[telling].to_numpy())
    is_first = counts.fillna(-1).groupby(line).rank(method="first", ascending=False) == 1
    is_flat = (levels[telling] == 1).all()
    if verdict is Verdict.TOTAL and (is_flat or _has_subtotals(counts[~is_first], line[~is_first])):
        # An unknown row may be the total itself, unless the known ones add up without it.
        adds_up = abs(rest - levels * largest) <= rounding.slack(size.to_numpy())
        return (is_first | ~line.map(adds_up)).to_numpy()
    by_chance = len(totals) * rounding.last_digit / totals[totals == sums]
    if verdict is not Verdict.PART or (by_chance < 0.01).any():
        raise UnclearTotalError("a unit's other rows add up to its largest")
    if _has_subtotals(counts, line):
        raise UnclearTotalError("a unit's largest row is the sum of the rows next to it")
    return np.ones(len(counts), bool)


def _has_subtotals(counts: pd.Series, line: pd.Series) -> bool:
    """Whether, in most units, the largest row equals a run of rows just above or below it."""
    found = []
    for _, each in counts.fillna(0).groupby(line):
        rows = each.to_numpy()
        # Among small counts, some run adds up to any number.
        if np.count_nonzero(rows) > 2 and np.median(rows) > 10 * NOISE:
            at = rows.argmax()
            runs = [np.cumsum(side[side > 0])[1:] for side in (rows[at + 1 :], rows[:at][::-1])]
            found.append(rows[at] in np.concatenate(runs))
    return sum(found) >= max(2, len(found) / 2)


def _by_label(counts: pd.Series, line: pd.Series, labels: pd.Series, rounding: Rounding) -> Bools:
    label, names = pd.factorize(labels)
    values = np.zeros((line.max() + 1, len(names)))
    values[line, label] = counts
    stated = np.zeros(values.shape, bool)
    stated[line, label] = counts.notna()
    sums = Sums(values, list(names), rounding, stated)
    keep = np.zeros(values.shape, bool)

    def take(at: int, lines: Bools) -> None:
        """Where a total is missing, its parts stand in."""
        has_parts = at in sums.parts and stated[:, sorted(sums.within(at))].any(axis=1)
        keep[lines & (stated[:, at] | ~np.asarray(has_parts)), at] = True
        if (missing := lines & ~keep[:, at]).any():
            for part in sums.parts[at][0]:
                take(part, missing)

    for at in sums.outermost():
        take(at, np.ones(len(values), bool))
    if not np.isin(line, line[keep[line, label]]).all():
        raise UnclearTotalError("some units lack the rows that make up the others' totals")
    return keep[line, label]
