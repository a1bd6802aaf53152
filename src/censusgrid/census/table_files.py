"""Text files, workbooks, Parquet files and attribute tables, reduced to the named columns."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from censusgrid.census.table_header import (
    SEARCHED_LINES,
    Header,
    Line,
    find_header,
    letters,
    no_header_error,
)
from censusgrid.config.counts import Counts
from censusgrid.config.fields import undated
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.labels import column, positions, suggestion, text_of

DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Table:
    source: str
    cells: pd.DataFrame
    """The named columns as stored, indexed by the row number that an editor shows."""
    lines: Mapping[int, Line] = field(default_factory=dict)
    """Whole rows, where the format allows titles and footnotes."""
    width: int | None = None
    """The number of cells in the header of a text file, whose rows can have more."""


def read_table(path: Path, names: Sequence[str], spec: Counts) -> Table:
    try:
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                return _read_text(path, names, spec)
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                return _read_workbook(path, names, undated(spec.sheet))
            case ".parquet":
                return _read_parquet(path, names)
    except (OSError, csv.Error, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    raise InputError(
        f"{path} is not a table of counts. Use .csv, .tsv, .txt, .xlsx, .xls, .ods or .parquet."
    )


def frame_table(source: str, frame: pd.DataFrame, names: Sequence[str]) -> Table:
    cells = pd.DataFrame({name: column(frame, name, source) for name in names})
    return Table(source, cells.set_axis(range(1, len(cells) + 1)))


def _read_parquet(path: Path, names: Sequence[str]) -> Table:
    # A gap would otherwise turn long integer ids into rounded floats.
    frame = pq.read_table(path).to_pandas(integer_object_nulls=True)
    index_columns = [name for name in frame.index.names if name and name not in frame]
    return frame_table(str(path), frame.reset_index(index_columns), names)


def _read_text(path: Path, names: Sequence[str], spec: Counts) -> Table:
    text = _decode(path, undated(spec.encoding))
    tops = {
        delimiter: list(
            islice(
                csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True),
                SEARCHED_LINES,
            )
        )
        for delimiter in undated(spec.delimiter) or DELIMITERS
    }
    delimiter, header = _choose(str(path), tops, names, "delimiter")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = list(reader)
    except csv.Error as error:
        raise InputError(
            f"{path} has a stray or unclosed quote at or above line {reader.line_num}: {error}."
        ) from error
    table = _below_header(str(path), lines, header)
    return table if header.line is None else replace(table, width=len(lines[header.line]))


def _decode(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Set `encoding` to the one it was saved in, "
            "such as cp1252, gb18030 or utf-16."
        ) from error


def _read_workbook(path: Path, names: Sequence[str], wanted: str | None) -> Table:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        titles = [str(title) for title in workbook.sheet_names]
        chosen = titles
        if wanted is not None:
            chosen = [titles[position] for position in positions(titles, wanted)]
            if not chosen:
                raise InputError(
                    f"{path} has no sheet '{wanted}'{suggestion(wanted, titles)}. "
                    f"Set `sheet` to one of: {listing(titles, limit=30)}."
                )
        frames = pd.read_excel(workbook, chosen, header=None, dtype=object, na_filter=False)
    sheets = {title: frame.to_numpy().tolist() for title, frame in frames.items()}
    title, header = _choose(str(path), sheets, names, "sheet")
    return _below_header(f"{path} (sheet {title})", sheets[title], header)


def _choose(
    source: str, options: Mapping[str, Sequence[Line]], names: Sequence[str], setting: str
) -> tuple[str, Header]:
    """The one sheet, or delimiter, that has the named columns."""
    headers = {
        key: header for key, lines in options.items() if (header := find_header(lines, names))
    }
    if not headers:
        tops = [line for lines in options.values() for line in lines[:SEARCHED_LINES]]
        raise no_header_error(source, tops, names)
    if len(headers) > 1:
        raise InputError(
            f"{source} has the columns under more than one {setting}. "
            f"Set `{setting}` to one of: {listing(map(repr, headers), limit=30)}."
        )
    return headers.popitem()


def _below_header(source: str, lines: Sequence[Line], header: Header) -> Table:
    for name, found in header.columns.items():
        if len(found) > 1:
            raise InputError(
                f"{source} has several columns called '{name}'. In its place write one of: "
                f"{listing(f'`column {letters(position)}`' for position in found)}."
            )
    start = 0 if header.line is None else header.line + 1
    # Tables made for print repeat their header on every page.
    repeated_header = lines[start - 1] if start else None
    body = {
        number: line
        for number, line in enumerate(lines[start:], start + 1)
        if line != repeated_header and any(map(text_of, line))
    }
    cells = {
        name: [line[position] if position < len(line) else "" for line in body.values()]
        for name, (position,) in header.columns.items()
    }
    return Table(source, pd.DataFrame(cells, index=list(body), dtype=object), body)
