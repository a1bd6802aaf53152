"""The counts of one level in one year, read from a table as an office publishes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from censusgrid.census.table_extras import combine_rows, extras_error, skipped_note, uncounted_rows
from censusgrid.census.table_files import Table, frame_table, read_table
from censusgrid.census.table_ids import assign_units
from censusgrid.census.table_numbers import CountReader
from censusgrid.census.table_rows import check_rows, select_rows, sources
from censusgrid.config.counts import Counts, RepeatRule
from censusgrid.config.fields import undated
from censusgrid.errors import InputError, listing


@dataclass(frozen=True)
class CountTable:
    counts: dict[str, float]
    """By the id of the unit's polygons. Unknown counts are absent."""
    notes: list[str]
    """One sentence for each thing that a setting or a repair did."""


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
    id_columns = undated(spec.id) if spec.id else level_id
    tables = tables or read_tables(spec, id_columns, boundaries)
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


def read_tables(
    spec: Counts, id_columns: Sequence[str], boundaries: pd.DataFrame, further: Sequence[str] = ()
) -> list[Table]:
    named = [*id_columns, undated(spec.value), undated(spec.year), *spec.where, *further]
    names = list(dict.fromkeys(name for name in named if name is not None))
    if spec.path is None:
        return [frame_table("The boundary file", boundaries, names, undated(spec.value))]
    return [read_table(Path(path), names, spec) for path in undated(spec.path)]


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
