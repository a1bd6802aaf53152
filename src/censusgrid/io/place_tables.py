"""Tables whose rows have their place in a pair of coordinates, or in a column of WKT."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import shapely

from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.errors import InputError, listing
from censusgrid.io.damage import DamageError
from censusgrid.io.labels import SHAPE_COLUMN, as_text, column, folded
from censusgrid.io.ogr import parsed_by_gdal

_LONGITUDE, _LATITUDE = "longitude?|long|lon|lng", "latitude?|lat"
_AXES = [(_LONGITUDE, _LATITUDE), ("x|xcoord|easting|east", "y|ycoord|northing|north")]
_SHAPE_TEXT = (
    r"(?i)(?:SRID=\d+;)?(?:MULTI|GEOMETRY|CURVE|COMPOUND|CIRCULAR|POLYHEDRAL)?"
    r"(?:POINT|LINESTRING|POLYGON|COLLECTION|CURVE|STRING|SURFACE|TIN) *[ZM]* *(?:\(|EMPTY)"
    r'|0[01][0-9A-F]{40,}$|\{.*"coordinates"'
)
# Also the tags with which humanitarian tables follow their headings, such as #geo+lat.
_NO_PLACE = r"(?i)|n/?a|nan|null|#.*"
_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 2**24
_SAMPLE_ROWS = 20


def read_csv(path: str, encoding: str | None) -> Iterator[pd.DataFrame]:
    """Every cell as text. Unlike GDAL, this refuses a row with too few or too many cells."""
    with Path(path).open(encoding=encoding or "utf-8-sig", newline="") as file:
        heading = next(filter(str.strip, file), "").removeprefix("\ufeff")
    headings = {each: next(csv.reader([heading], delimiter=each), []) for each in _SEPARATORS}
    separator = max(headings, key=lambda each: len(headings[each]))
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            use_threads=False, encoding=encoding or "utf8", block_size=_BLOCK_BYTES
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=_skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(headings[separator], pa.string())),
    ) as reader:
        for batch in reader:
            table = batch.to_pandas()
            if any(cells.str.contains("\0", regex=False).any() for _, cells in table.items()):
                raise DamageError("some of its text is wiped out with zero bytes")
            yield table


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip() else "skip"


def with_shapes(
    tables: Iterable[pd.DataFrame], path: str, source: str, choice: str | None
) -> Iterator[gpd.GeoDataFrame]:
    """`choice` names the column of shapes, or those of x and y. `source` is for messages."""
    names: Sequence[str] = []
    prj, first_row = Path(path).with_suffix(".prj"), 1
    for table in tables:
        if isinstance(table, gpd.GeoDataFrame):
            yield table
            continue
        names = names or (_x_first(choice) if choice else _place_columns(table, source))
        table.index = pd.RangeIndex(first_row, first_row := first_row + len(table))
        cells = [as_text(column(table, name, source)) for name in names]
        in_degrees = len(names) == 2 and _without(_LONGITUDE, names[0]) is not None
        shapes = _points(cells, in_degrees, source) if cells[1:] else _shapes(cells[0], source)
        crs = "EPSG:4326" if in_degrees else None
        table = table.drop(columns=[] if cells[1:] else cells[0].name)
        # Spreadsheets leave empty rows below a table.
        filled = ~shapely.is_missing(shapes) | (table.notna() & (table != "")).any(axis=1)
        table[SHAPE_COLUMN] = shapes
        crs = prj.read_text(encoding="utf-8") if prj.is_file() else crs
        yield gpd.GeoDataFrame(table[filled].reset_index(drop=True), geometry=SHAPE_COLUMN, crs=crs)


def _x_first(choice: str) -> list[str]:
    """People say "latitude and longitude", and the headings show when they do."""
    names = choice.split(",", 1)
    is_reversed = _without(_LATITUDE, names[0]) is not None
    return names[::-1] if is_reversed and _without(_LONGITUDE, names[-1]) is not None else names


def _place_columns(table: pd.DataFrame, source: str) -> list[str]:
    names = list(dict.fromkeys(map(str, table.columns)))
    if standard := [name for name in names if folded(name) == "wkt"]:
        return standard[:1]
    choices = [
        [str(name)]
        for name, cells in table.items()
        if cells[cells != ""].dropna().head(_SAMPLE_ROWS).astype(str).str.match(_SHAPE_TEXT).any()
    ]
    for across, up in _AXES:
        rests = {name: rest for name in names if (rest := _without(across, name)) is not None}
        choices += [[x, y] for x, rest in rests.items() for y in names if _without(up, y) == rest]
    if not choices:
        raise InputError(
            f"{source} has no geometry: no column holds WKT, and no two are named as longitude "
            f"and latitude, or x and y. Its first row names: {listing(names, 30)}. "
            'Put the headings first, or name the two columns in `layer`, x first, as in "E,N".'
        )
    if len(choices) > 1:
        offered = listing(f'"{",".join(each)}"' for each in choices)
        raise InputError(
            f"{source} places its rows in several ways. Set `layer` to one: {offered}."
        )
    return choices[0]


def _without(axis: str, name: str) -> list[str] | None:
    """The other words of a heading that names the axis, as ["stop"] of stop_lon or StopLon."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    rest = [word for word in words if not re.fullmatch(axis, word)]
    return rest if len(rest) < len(words) else None


def _points(cells: list[pd.Series], in_degrees: bool, source: str) -> Shapes:
    blank = cells[0].str.fullmatch(_NO_PLACE) & cells[1].str.fullmatch(_NO_PLACE)
    x, y = (_numbers(each, blank, in_degrees, source) for each in cells)
    points = shapely.points(x, y)
    points[blank] = None
    return points


def _numbers(cells: pd.Series, blank: pd.Series, in_degrees: bool, source: str) -> Floats:
    # In metres, the comma of 500,000 may mark either thousands or decimals.
    unclear = cells.str.fullmatch(r"-?\d{1,3},\d{3}") & (not in_degrees)
    numbers = pd.to_numeric(cells.mask(unclear).str.replace(",", "."), errors="coerce")
    _refuse(cells[~np.isfinite(numbers) & ~blank], "a plain number, such as 9.25", source)
    return numbers.to_numpy(float)


def _shapes(cells: pd.Series, source: str) -> Shapes:
    shapes = parsed_by_gdal(cells.str.replace(r"(?i)^SRID=\d+;", "", regex=True))
    _refuse(cells[shapely.is_missing(shapes) & (cells != "")], "a whole shape in WKT", source)
    return shapes


def _refuse(wrong: pd.Series, wanted: str, source: str) -> None:
    if len(wrong):
        raise InputError(
            f"{source}: '{wrong.name}' holds '{wrong.iloc[0][:40]}' in row {wrong.index[0]:,} "
            f"below the headings. Make it {wanted}, or delete the row."
        )
