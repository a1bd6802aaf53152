"""A table of counts as plain cells, before anything is known of its layout."""

import codecs
import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

from censusgrid.census.table_files import DELIMITERS
from censusgrid.census.table_header import SEARCHED_LINES, cell_text
from censusgrid.errors import InputError
from censusgrid.propose.lines import Setting


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame
    """Text, titles and header included, with rows and columns numbered from 0."""
    settings: list[Setting] = field(default_factory=list)
    """What the config must say to get these cells."""


def read_sheets(path: Path) -> list[Sheet]:
    try:
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".txt":
                return [_text_sheet(path.read_bytes())]
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                book = pd.read_excel(
                    path, None, header=None, dtype=object, engine="calamine", na_filter=False
                )
                return [
                    Sheet(frame.map(cell_text), [Setting("sheet", title)] * (len(book) > 1))
                    for title, frame in book.items()
                ]
            case ".parquet":
                frame = pd.read_parquet(path)
                return [frame_sheet(frame.reset_index(drop=not any(frame.index.names)))]
    except (OSError, ValueError, csv.Error, CalamineError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    raise InputError(f"{path} is neither a text table, a workbook, Parquet nor the boundary file.")


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    return Sheet(
        pd.DataFrame([list(frame.columns), *frame.to_numpy(object).tolist()], dtype=object).map(
            cell_text
        )
    )


def _text_sheet(data: bytes) -> Sheet:
    encoding = _encoding(data)
    text = data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")

    def rows(part: str, delimiter: str) -> list[list[str]]:
        return list(
            csv.reader(io.StringIO(part, newline=None), delimiter=delimiter, skipinitialspace=True)
        )

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, rows("\n".join(text.splitlines()[:SEARCHED_LINES]), delimiter)))
        return max(((lines, width) for width, lines in widths.items() if width > 1), default=(0, 0))

    columns = zip_longest(*rows(text, max(DELIMITERS, key=regularity)), fillvalue="")
    cells = pd.DataFrame(dict(enumerate(columns)), dtype=object).map(cell_text)
    guess = Setting("encoding", encoding, "A guess, since the file is not UTF-8.")
    return Sheet(cells, [guess] * (encoding != "utf-8"))


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Accented letters mostly stand alone, whereas Chinese ones take two bytes each.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    chinese = ["gb18030"] if sum(runs) > 1.5 * len(runs) else []
    for encoding in ["utf-8", *chinese, "cp1252"]:
        if "\N{REPLACEMENT CHARACTER}" not in data.decode(encoding, "replace"):
            return encoding
    return "latin-1"
