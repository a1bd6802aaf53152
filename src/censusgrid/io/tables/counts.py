"""The counts and groups of one level in one year, from a table as an office publishes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from censusgrid.config.census import Breakdown, Counts, RepeatRule
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.errors import InputError, listing
from censusgrid.io.tables.cells import CountReader
from censusgrid.io.tables.repeats import combine_rows
from censusgrid.io.tables.rows import Row, check_rows, select_rows, sources
from censusgrid.io.tables.sheets import Table, frame_table, read_table
from censusgrid.io.tables.units import assign_units, extras_error, skipped_note, uncounted_rows


@dataclass(frozen=True)
class CountTable:
    counts: dict[str, float]
    """By the id of the unit's polygons. Unknown counts are absent."""
    notes: list[str]
    """One sentence for each thing that a setting or a repair did."""

    def of(self, ids: Sequence[str]) -> Floats:
        """In their order, and NaN where unknown."""
        return np.array([self.counts.get(each, np.nan) for each in ids], float)


def read_counts(
    spec: Counts,
    year: int,
    unit_ids: Sequence[str],
    boundaries: pd.DataFrame,
    level_id: Sequence[str],
    tables: Sequence[Table] = (),
) -> CountTable:
    """The count of each of `unit_ids`. `spec` has been through `.at(year)`.

    `boundaries` is the table if `spec` has no path, and `level_id` stands in for a missing `id`.
    `tables` are its files, if they have been read already.
    """
    notes: list[str] = []
    units = list(dict.fromkeys(unit_ids))
    id_columns = spec.id if spec.id else level_id
    tables = tables or _read_tables(spec, id_columns, boundaries)
    source = sources(tables)

    rows = select_rows(tables, spec, id_columns, year, notes)
    entries = assign_units(rows, units, spec, notes)
    matched = [entry for entry in entries if entry.unit is not None]
    rows_of_units = [entry.row for entry in matched]
    check_rows(rows_of_units)

    reader = CountReader(spec, rows_of_units)
    counted = list(zip(matched, reader.read(rows_of_units, notes), strict=True))
    by_unit = combine_rows(source, counted, _repeat_rule(spec), notes)
    counts = {unit: count for unit in units if (count := by_unit.get(unit)) is not None}
    if unknown := [unit for unit, count in by_unit.items() if count is None]:
        notes.append(f"{len(unknown):,} unit(s) have an unknown count: {listing(unknown, 5)}.")

    absent = [unit for unit in units if unit not in by_unit]
    if extras := uncounted_rows(entries, reader, counts, notes):
        # Where nothing matches, the ids are of another kind, whatever the settings allow.
        if spec.extra_rows == "error" or not matched:
            raise extras_error(source, extras, absent)
        notes.append(skipped_note(extras, reader))
    if not matched and spec.absent_rows == "zero":
        raise InputError(f"{source} has no row in {year} for any polygon.")
    if absent:
        counts |= _counts_of_absent(source, absent, spec, year, notes)
    return CountTable(counts, notes)


def read_groups(
    spec: Breakdown, year: int, ids: list[str], rows: pd.DataFrame, level_id: Sequence[str]
) -> tuple[Floats, list[str]]:
    """A row per id and a column per group, NaN where unknown, and notes on the first group."""
    by, groups = spec.by, spec.columns(year)

    def reading(part: str) -> Breakdown:
        return spec.model_copy(
            update={"where": spec.where | {by: [part]}} if by else {"value": part}
        )

    first, *others = parts = [part for each in groups.values() for part in each]
    id_columns = spec.id if spec.id else level_id
    tables = _read_tables(reading(first), id_columns, rows, further=[] if by else parts)

    table = read_counts(reading(first), year, ids, rows, level_id, tables)
    of_first, notes = table.of(ids), table.notes
    first_rows = select_rows(tables, reading(first), id_columns, year, [])
    matched, unit = _matches(first_rows, ids, spec)
    rows_per_unit = np.bincount(unit, minlength=len(ids))
    adds_up = spec.repeated_rows == "sum_all" or rows_per_unit.max() <= 1

    def counts_of(part: str) -> Floats:
        """Rows with the ids of the first group's need no matching of their own."""
        own = select_rows(tables, reading(part), id_columns, year, []) if by else first_rows
        if not adds_up or (by and _keys(own) != _keys(first_rows)):
            return read_counts(reading(part), year, ids, rows, level_id, tables).of(ids)
        own = [own[at] for at in matched]
        if by:
            check_rows(own)
        sums = sum_by(unit, _values(tables, own, reading(part)), len(ids))
        return np.where(rows_per_unit > 0, sums, of_first)

    counts = {first: of_first} | {part: counts_of(part) for part in others}
    return np.column_stack([sum(counts[part] for part in each) for each in groups.values()]), notes


def _read_tables(
    spec: Counts, id_columns: Sequence[str], boundaries: pd.DataFrame, further: Sequence[str] = ()
) -> list[Table]:
    named = [*id_columns, spec.value, spec.year, *spec.where, *further]
    names = list(dict.fromkeys(name for name in named if name is not None))
    if spec.path is None:
        return [frame_table("The boundary file", boundaries, names, spec.value)]
    return [read_table(Path(path), names, spec) for path in spec.path]


def _repeat_rule(spec: Counts) -> RepeatRule:
    # Boundaries state a district's count on each of its streets, and a street's on each island.
    if spec.path is None:
        # Polygons do not overlap, so none is a total of others.
        return "sum_all" if spec.repeated_rows == "sum" else spec.repeated_rows or "once"
    return spec.repeated_rows or "error"


def _counts_of_absent(
    source: str, absent: Sequence[str], spec: Counts, year: int, notes: list[str]
) -> dict[str, float]:
    if spec.absent_rows == "error":
        row = "row that `where` keeps" if spec.where else "row"
        raise InputError(
            f"{source} has no {row} in {year} for the polygons {listing(absent)}. If it lists only "
            "the known units, set `absent_rows: unknown`; if it omits empty ones, "
            "`absent_rows: zero`."
        )
    notes.append(
        f"Took {len(absent):,} unit(s) without a row in {year} as {spec.absent_rows}, "
        f"as `absent_rows` says: {listing(absent, limit=5)}."
    )
    return dict.fromkeys(absent, 0.0) if spec.absent_rows == "zero" else {}


def _keys(rows: Sequence[Row]) -> list[object]:
    return [(row.id_parts, row.date) for row in rows]


def _matches(rows: Sequence[Row], ids: list[str], spec: Breakdown) -> tuple[list[int], Ints]:
    """The positions of the rows that belong to a unit, and that of its id."""
    position = {name: at for at, name in enumerate(ids)}
    units = {each.row.id_parts: each.unit for each in assign_units(rows, ids, spec, [])}
    found = {at: name for at, row in enumerate(rows) if (name := units.get(row.id_parts))}
    return list(found), np.array([position[name] for name in found.values()], int)


def _values(tables: Sequence[Table], rows: Sequence[Row], spec: Breakdown) -> Floats:
    """The rows' counts under `spec.value`. Groups repeat small numbers, so each is read once."""
    numbers = [row.number for row in rows]
    stored = {
        table.source: table.cells[spec.value][table.cells.index.isin(numbers)].to_dict()
        for table in tables
    }
    cells = [(row.table.source, repr(stored[row.table.source][row.number])) for row in rows]
    distinct = dict(zip(cells, rows, strict=True))
    samples = [
        row._replace(value=stored[row.table.source][row.number]) for row in distinct.values()
    ]
    counts = dict(zip(distinct, CountReader(spec, samples).read(samples, []), strict=True))
    return np.array([counts[cell] for cell in cells], float)
