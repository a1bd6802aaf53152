"""The rows of a count table that `where` and `year` select, and the years that it has."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from censusgrid.config.census import Counts
from censusgrid.config.fields import Where
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import as_text, folded, matches, suggestion, text_of
from censusgrid.io.tables.sheets import Line, Table, cell_text, read_table

# A year alone, inside a date, or leading 202012 or 20201231.
_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|2[01]\d\d)(?:(?:0[1-9]|1[0-2])(?:[0-3]\d)?)?(?!\d)")
_YEAR_IN_THOUSANDS = re.compile(r"^([12])\W(\d{3})(?:[.,]0+)?$")


class Row(NamedTuple):
    table: Table
    number: int
    id_parts: tuple[str, ...]
    value: object
    date: str | None
    """None in a wide table."""

    @property
    def place(self) -> str:
        return f"{self.table.source}, row {self.number}"

    @property
    def line(self) -> Line:
        return self.table.lines.get(self.number, self.id_parts)


def select_rows(
    tables: Sequence[Table], spec: Counts, id_columns: Sequence[str], year: int, notes: list[str]
) -> list[Row]:
    """Rows whose year is unreadable stay, until it is known whether they are footnotes."""
    year_column = spec.year
    if spec.absent_rows != "unknown" and all(table.cells.empty for table in tables):
        raise InputError(f"{sources(tables)} has no rows below its header.")
    kept = _wanted_cells(tables, spec.where, notes)
    if year_column is not None:
        if spec.absent_rows != "unknown":
            stacked = pd.concat(kept, ignore_index=True)
            # A footnote that mentions a year has no id beside it.
            has_id = as_text(stacked[id_columns[0]]) != ""
            _require_year(tables, stacked[year_column][has_id], year)
        kept = [cells[_may_be_in(cells[year_column], year)] for cells in kept]
    return [
        row
        for table, cells in zip(tables, kept, strict=True)
        for row in _rows(table, cells, id_columns, spec.value, year_column)
    ]


def check_rows(rows: Sequence[Row]) -> None:
    """Refuses rows of units whose year is unreadable or whose cells have slipped sideways."""
    # A writer that ends lines with a delimiter ends them all so.
    shortest = {row.table.source: len(row.line) for row in sorted(rows, key=lambda r: -len(r.line))}
    for row in rows:
        width = row.table.width
        if width is not None and (
            len(row.line) > max(width, shortest[row.table.source])
            or any(map(text_of, row.line[width:]))
        ):
            raise InputError(
                f"{row.place} has {len(row.line)} cells, but the header has {width}. "
                "Put quotes round names and numbers that hold the delimiter."
            )
        if row.date is not None and year_of(row.date) is None:
            raise InputError(
                f"{row.place}: '{row.date}' does not name one four-digit year. "
                "Correct the cell, or select rows with `where` in place of `year`."
            )


def years_in(spec: Counts) -> set[int]:
    """Those with a count in the rows that `where` keeps."""
    if spec.path is None or spec.url or spec.own_dates():
        raise InputError("Set `years` to the years of the counts.")
    year, value = str(spec.year), spec.value
    names = list(dict.fromkeys([year, value, *spec.where]))
    tables = [read_table(Path(path), names, spec) for path in spec.path]
    kept = _wanted_cells(tables, spec.where, [])
    unknown = set(spec.unknown_values or [])

    def is_count(cell: object) -> bool:
        return (text := cell_text(cell)) not in unknown and any(map(str.isdecimal, text))

    # A footnote that mentions a year has no count beside it.
    dates = {date for cells in kept for date in cells[year][cells[value].map(is_count)].unique()}
    return {found for date in dates if (found := year_of(cell_text(date)))}


def year_of(date: str) -> int | None:
    years = set(map(int, _YEAR.findall(_YEAR_IN_THOUSANDS.sub(r"\1\2", date))))
    return years.pop() if len(years) == 1 else None


def sources(tables: Sequence[Table]) -> str:
    return listing((table.source for table in tables), limit=3)


def _wanted_cells(tables: Sequence[Table], where: Where, notes: list[str]) -> list[pd.DataFrame]:
    kept = [table.cells for table in tables]
    for name, wanted in where.items():
        held = pd.concat([_texts(each[name].drop_duplicates()) for each in kept]).drop_duplicates()
        unseen = [value for value in wanted if not _holds(held, [value]).any()]
        if unseen == wanted:
            raise InputError(
                f"{sources(tables)}: `where` keeps no row, since '{name}' is never "
                f"{listing(repr(value) + suggestion(value, held) for value in wanted)}. "
                f"It holds: {listing(filter(None, held), limit=30) or 'nothing'}."
            )
        if unseen:
            notes.append(f"`where` found no row whose '{name}' is {listing(unseen)}.")
        kept = [cells[_holds(cells[name], wanted)] for cells in kept]
    return kept


def _holds(cells: pd.Series, wanted: list[str]) -> NDArray[np.bool_]:
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    texts = pd.Series([folded(cell_text(value)) for value in values])
    return matches(texts, [folded(value) for value in wanted])[codes]


def _texts(cells: pd.Series) -> pd.Series:
    return pd.Series([cell_text(cell) for cell in cells], dtype=str)


def _may_be_in(dates: pd.Series, year: int) -> NDArray[np.bool_]:
    codes, texts = pd.factorize(as_text(dates))
    return np.array([year_of(text) in {year, None} for text in texts], dtype=bool)[codes]


def _require_year(tables: Sequence[Table], dates: pd.Series, year: int) -> None:
    texts = as_text(dates).unique()
    years = sorted(set(filter(None, map(year_of, texts))))
    if not years:
        raise InputError(
            f"{sources(tables)}: the `year` column '{dates.name}' names no four-digit year. "
            f"It holds: {listing(filter(None, texts)) or 'nothing'}. "
            "Save the dates with their years, or select rows with `where` in place of `year`."
        )
    if year not in years:
        raise InputError(
            f"{sources(tables)} has no row for {year}. Its years are: {listing(years, limit=60)}. "
            "If this level was not counted that year, set `absent_rows: unknown`; "
            "if none was, list the censuses in `census.years`."
        )


def _rows(
    table: Table, cells: pd.DataFrame, ids: Sequence[str], value: str, year: str | None
) -> Iterator[Row]:
    id_parts = zip(*(as_text(cells[name]).tolist() for name in ids), strict=True)
    dates = [None] * len(cells) if year is None else _texts(cells[year]).tolist()
    for fields in zip(cells.index.tolist(), id_parts, cells[value].tolist(), dates, strict=True):
        yield Row(table, *fields)
