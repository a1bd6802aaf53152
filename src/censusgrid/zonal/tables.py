"""Write polygons with their totals, as CSV or GeoPackage."""

import sys
import warnings
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataSourceError

from censusgrid.core.files import replacing
from censusgrid.errors import InputError
from censusgrid.publish.columns import unused
from censusgrid.publish.csv_files import Table, write_csv, write_rows
from censusgrid.retrieve.labels import text_of

LAYER = "zonal"


def check_output(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() not in (".csv", ".gpkg"):
        raise InputError(f"{path} should end in .csv or .gpkg.")
    if not path.exists():
        return
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input. Choose another name for the output.")
    if path.suffix.lower() == ".gpkg" and _layers(path) != [LAYER]:
        raise InputError(f"{path} holds other data, which would be lost. Choose a new name.")


def write_table(features: gpd.GeoDataFrame, totals: pd.DataFrame, path: Path | None) -> None:
    """To the standard output without a `path`."""
    attributes = pd.DataFrame(features.drop(columns=features.geometry.name))
    attributes = attributes.apply(_writable) if len(attributes.columns) else attributes
    if path is None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        # A reader such as `head` may leave early.
        with suppress(BrokenPipeError):
            write_rows(_rows(attributes, totals), sys.stdout)
        return
    try:
        if path.suffix.lower() == ".csv":
            write_csv(_rows(attributes, totals), path)
        else:
            _write_geopackage(attributes.join(totals), features.geometry, path)
    except (OSError, DataSourceError) as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def _layers(path: Path) -> list[str]:
    try:
        return [name for name, _ in pyogrio.list_layers(path)]
    except DataSourceError:
        return []


def _writable(column: pd.Series) -> pd.Series:
    """A GeoPackage has no lists, and would hold integers with a gap as text."""
    if pd.api.types.infer_dtype(column) == "integer":
        return column.astype("Int64")
    if column.dtype == object:
        return column.map(lambda cell: text_of(cell) if isinstance(cell, tuple) else cell)
    return column


def _rows(attributes: pd.DataFrame, totals: pd.DataFrame) -> Table:
    yield [*attributes.columns, *totals.columns]
    given = (map(_as_given, column.astype(object)) for _, column in attributes.items())
    yield from zip(*given, *(column.tolist() for _, column in totals.items()), strict=True)


def _as_given(value: object) -> object:
    """A table's floats are cut to the digits that mean something, but an attribute keeps all."""
    if pd.isna(value) is True:
        return ""
    return Decimal(str(value)) if isinstance(value, float) else value


def _write_geopackage(table: pd.DataFrame, shapes: gpd.GeoSeries, path: Path) -> None:
    names: list[str] = []
    for name in [*table.columns, "fid", "geom"]:
        names.append(unused(name, names))
    *columns, fid, geometry = names
    features = gpd.GeoDataFrame(table.set_axis(columns, axis=1).assign(**{geometry: shapes}))
    with replacing(path) as draft, warnings.catch_warnings():
        # GDAL remarks on the draft's name.
        warnings.filterwarnings("ignore", ".*extension")
        features.set_geometry(geometry).to_file(
            draft, driver="GPKG", layer=LAYER, FID=fid, GEOMETRY_NAME=geometry
        )
