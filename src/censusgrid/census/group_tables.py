"""The groups of one level in one year, read from its columns or rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from censusgrid.census.table_files import Table
from censusgrid.census.table_ids import assign_units
from censusgrid.census.table_numbers import CountReader
from censusgrid.census.table_rows import Row, check_rows, select_rows
from censusgrid.census.tables import read_counts, read_tables
from censusgrid.config.breakdowns import Breakdown
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats, Ints, sum_by


def read_groups(
    spec: Breakdown, year: int, ids: list[str], rows: pd.DataFrame, level_id: Sequence[str]
) -> tuple[Floats, list[str]]:
    """A row per id and a column per group, NaN where unknown, and notes on the first group."""
    by, groups = undated(spec.by), spec.columns(year)

    def reading(part: str) -> Breakdown:
        return spec.model_copy(
            update={"where": spec.where | {by: [part]}} if by else {"value": part}
        )

    first, *others = parts = [part for each in groups.values() for part in each]
    id_columns = undated(spec.id) if spec.id else level_id
    tables = read_tables(reading(first), id_columns, rows, further=[] if by else parts)

    def in_full(part: str) -> tuple[Floats, list[str]]:
        table = read_counts(reading(part), year, ids, rows, level_id, tables)
        return np.array([table.counts.get(each, np.nan) for each in ids]), table.notes

    of_first, notes = in_full(first)
    first_rows = select_rows(tables, reading(first), id_columns, year, [])
    matched, unit = _matches(first_rows, ids, spec)
    rows_per_unit = np.bincount(unit, minlength=len(ids))
    adds_up = spec.repeated_rows == "sum_all" or rows_per_unit.max() <= 1

    def counts_of(part: str) -> Floats:
        """Rows with the ids of the first group's need no matching of their own."""
        own = select_rows(tables, reading(part), id_columns, year, []) if by else first_rows
        if not adds_up or (by and _keys(own) != _keys(first_rows)):
            return in_full(part)[0]
        own = [own[at] for at in matched]
        if by:
            check_rows(own)
        sums = sum_by(unit, _values(tables, own, reading(part)), len(ids))
        return np.where(rows_per_unit > 0, sums, of_first)

    counts = {first: of_first} | {part: counts_of(part) for part in others}
    return np.column_stack([sum(counts[part] for part in each) for each in groups.values()]), notes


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
        table.source: table.cells[undated(spec.value)][table.cells.index.isin(numbers)].to_dict()
        for table in tables
    }
    cells = [(row.table.source, repr(stored[row.table.source][row.number])) for row in rows]
    distinct = dict(zip(cells, rows, strict=True))
    samples = [
        row._replace(value=stored[row.table.source][row.number]) for row in distinct.values()
    ]
    counts = dict(zip(distinct, CountReader(spec, samples).read(samples, []), strict=True))
    return np.array([counts[cell] for cell in cells], float)
