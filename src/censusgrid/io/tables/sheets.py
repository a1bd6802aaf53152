"""Text files, workbooks and Parquet files as sheets of cells, and the named columns in them."""

import csv
import datetime
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from censusgrid.config.census import Counts
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import column, positions, suggestion, text_of

Line = Sequence[object]

SEARCHED_LINES = 100
_DELIMITERS = ",;\t|"
_BY_LETTER = re.compile(r"column ([A-Z]{1,3})")


@dataclass(frozen=True)
class Sheet:
    """A sheet of a workbook, or a text file split at one delimiter. Titles are still in it."""

    source: str
    setting: str
    """`sheet` or `delimiter`: what tells it from the file's other sheets."""
    name: str
    top: Sequence[Line]
    lines: Callable[[], Sequence[Line]]

    @property
    def title(self) -> str:
        """Empty but in a workbook."""
        return self.name if self.setting == "sheet" else ""


@dataclass(frozen=True)
class Table:
    source: str
    cells: pd.DataFrame
    """The named columns as stored, indexed by the row number that an editor shows."""
    whole: Callable[[], pd.DataFrame]
    """All the columns but that of the counts, with the same index."""
    lines: Mapping[int, Line] = field(default_factory=dict)
    """Whole rows, where the format allows titles and footnotes."""
    width: int | None = None
    """The number of cells in the header of a text file, whose rows can have more."""


def read_table(path: Path, names: Sequence[str], spec: Counts) -> Table:
    """The columns `names`, from the one sheet or delimiter that has them all."""
    value = spec.value
    if path.suffix.lower() == ".parquet":
        return frame_table(str(path), _read_parquet(path), names, value)
    sheets = read_sheets(path, spec.encoding, spec.delimiter, spec.sheet)
    found = [(sheet, header) for sheet in sheets if (header := _find_header(sheet.top, names))]
    if not found:
        raise _no_header_error(path, [line for sheet in sheets for line in sheet.top], names)
    if len(found) > 1:
        setting, choices = sheets[0].setting, (repr(sheet.name) for sheet, _ in found)
        raise InputError(
            f"{path} has the columns under more than one {setting}. "
            f"Set `{setting}` to one of: {listing(choices, limit=30)}."
        )
    sheet, (start, columns) = found[0]
    return _below_header(sheet, start, columns, value)


def read_sheets(
    path: Path, encoding: str, delimiter: str | None = None, sheet: str | None = None
) -> list[Sheet]:
    """Every way to read the file that `delimiter` and `sheet` leave open."""
    with _reading(path):
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                return _text_sheets(path, encoding, delimiter)
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                return _workbook_sheets(path, sheet)
            case ".parquet":
                return [frame_sheet(str(path), _read_parquet(path))]
    raise InputError(
        f"{path} is not a table of counts. Use .csv, .tsv, .txt, .xlsx, .xls, .ods or .parquet."
    )


def frame_sheet(source: str, frame: pd.DataFrame) -> Sheet:
    return _stored_sheet(source, "", [list(frame.columns), *frame.to_numpy(object).tolist()])


def frame_table(source: str, frame: pd.DataFrame, names: Sequence[str], value: str) -> Table:
    frame = frame.set_axis(range(1, len(frame) + 1))
    cells = {name: column(frame, name, source) for name in names}
    return Table(source, pd.DataFrame(cells), lambda: frame.drop(columns=cells[value].name))


def cell_text(cell: object) -> str:
    """A cell as a spreadsheet shows it: a date has no time of day."""
    return text_of(cell).removesuffix(" 00:00:00" if isinstance(cell, datetime.date) else "")


def column_name(headings: list[str], position: int) -> str:
    """What a config calls the column: its heading if that is enough, or else its letter."""
    heading = headings[position] if position < len(headings) else ""
    is_enough = heading and len(positions(headings, heading)) == 1
    return heading if is_enough else f"column {_letters(position)}"


def columns_named(headings: list[str], name: str) -> list[int]:
    if not (lettered := _BY_LETTER.fullmatch(name)):
        return positions(headings, name)
    return [sum(26**at * (ord(c) - ord("A") + 1) for at, c in enumerate(lettered[1][::-1])) - 1]


def _letters(position: int) -> str:
    lead, last = divmod(position, 26)
    return (_letters(lead - 1) if lead else "") + chr(ord("A") + last)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, csv.Error, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    with _reading(path):
        # A gap would otherwise turn long integer ids into rounded floats.
        frame = pq.read_table(path).to_pandas(integer_object_nulls=True)
    return frame.reset_index([name for name in frame.index.names if name and name not in frame])


def _text_sheets(path: Path, encoding: str, delimiter: str | None) -> list[Sheet]:
    try:
        text = path.read_text(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Text is read as UTF-8 unless you name its "
            "encoding, such as cp1252, gb18030, cp932 or utf-16: set `encoding` in the config, or "
            "give `censusgrid init` --counts-encoding."
        ) from error

    def split(mark: str, whole: bool) -> list[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=whole)
        try:
            return list(islice(reader, None if whole else SEARCHED_LINES))
        except csv.Error as error:
            raise InputError(
                f"{path} has a stray or unclosed quote at or above line {reader.line_num}: {error}."
            ) from error

    sheets = [
        Sheet(str(path), "delimiter", mark, split(mark, False), partial(split, mark, True))
        for mark in delimiter or _DELIMITERS
    ]
    return [sheet for sheet in sheets if any(line[1:] for line in sheet.top)] or sheets[:1]


def _workbook_sheets(path: Path, wanted: str | None) -> list[Sheet]:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        titles = [str(title) for title in workbook.sheet_names]
        chosen = titles if wanted is None else [titles[at] for at in positions(titles, wanted)]
        if not chosen:
            raise InputError(
                f"{path} has no sheet '{wanted}'{suggestion(wanted or '', titles)}. "
                f"Set `sheet` to one of: {listing(titles, limit=30)}."
            )
        frames = pd.read_excel(workbook, chosen, header=None, dtype=object, na_filter=False)
    return [
        _stored_sheet(f"{path} (sheet {title})", title, frame.to_numpy().tolist())
        for title, frame in frames.items()
    ]


def _stored_sheet(source: str, title: str, lines: Sequence[Line]) -> Sheet:
    return Sheet(source, "sheet", title, lines[:SEARCHED_LINES], lambda: lines)


def _find_header(
    top: Sequence[Line], names: Sequence[str]
) -> tuple[int, dict[str, list[int]]] | None:
    """How many lines lead up to the rows, and the positions that each name could mean."""
    width = max(map(len, top), default=0)
    # Columns that are all named by their letters need no header at all.
    for start, line in enumerate([[], *top]):
        headings = list(map(cell_text, line))
        columns = {name: columns_named(headings, name) for name in names}
        if all(found and found[0] < width for found in columns.values()):
            return start, columns
    return None


def _no_header_error(path: Path, lines: Sequence[Line], names: Sequence[str]) -> InputError:
    """Says what the line most like a header lacks."""

    def likeness(headings: list[str]) -> tuple[int, int]:
        return sum(bool(positions(headings, name)) for name in names), sum(map(bool, headings))

    headings = max((list(map(cell_text, line)) for line in lines), key=likeness, default=[])
    if not any(headings):
        return InputError(f"{path} is empty.")
    lacking = [name for name in names if not positions(headings, name)]
    named = [name for name in lacking if not _BY_LETTER.fullmatch(name)] or lacking
    return InputError(
        f"{path} has no column "
        f"{listing(repr(name) + suggestion(name, headings) for name in named)}. "
        f"Its columns seem to be: {listing(filter(None, headings), limit=30)}. "
        "Where a heading is missing or on another row, give the letter, as in `value: column E`."
    )


def _below_header(sheet: Sheet, start: int, columns: dict[str, list[int]], value: str) -> Table:
    for name, found in columns.items():
        if len(found) > 1:
            raise InputError(
                f"{sheet.source} has several columns called '{name}'. In its place write one of: "
                f"{listing(f'`column {_letters(position)}`' for position in found)}."
            )
    lines = sheet.lines()
    header = lines[start - 1] if start else []
    # Tables made for print repeat their header on every page.
    body = {
        number: line
        for number, line in enumerate(lines[start:], start + 1)
        if line != header and any(map(text_of, line))
    }
    cells = {
        name: [line[position] if position < len(line) else "" for line in body.values()]
        for name, (position,) in columns.items()
    }

    def whole() -> pd.DataFrame:
        frame = pd.DataFrame(list(body.values()), index=list(body), dtype=object)
        headings = list(map(cell_text, header))
        others = frame.drop(columns=columns[value], errors="ignore")
        return others.rename(columns=partial(column_name, headings))

    width = len(header) if start and sheet.setting == "delimiter" else None
    named = pd.DataFrame(cells, index=list(body), dtype=object)
    return Table(sheet.source, named, whole, body, width)
