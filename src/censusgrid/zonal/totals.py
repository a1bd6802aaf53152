"""From a grid and polygons to their totals, for the library and for the command."""

import io
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pydantic import ValidationError
from pyogrio.errors import DataSourceError

from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.files import replacing
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError
from censusgrid.io.contents import unused
from censusgrid.io.csv_files import Table, rounded, write_csv, write_rows
from censusgrid.io.geoparquet import dissolved
from censusgrid.io.geotiff import bounded_cache
from censusgrid.io.labels import text_of
from censusgrid.io.vectors import Vectors, as_vectors
from censusgrid.zonal.sums import (
    Areas,
    Counts,
    counts_of_array,
    counts_of_file,
    open_grid,
    outline_beside,
    place,
    read_features,
    zonal_sums,
)

if TYPE_CHECKING:
    import xarray as xr

COVERED = "share_covered"
_ALL_BUT_SLIVERS = 0.999
# Grids are float32, so further digits would be noise.
_DIGITS = 8
Totals = tuple[dict[str, Floats], list[str]]
"""The new columns, and notes."""
LAYER = "zonal"


def zonal_totals(
    grid: "xr.DataArray | str | os.PathLike[str]",
    polygons: gpd.GeoDataFrame | str | os.PathLike[str],
    *,
    outline: gpd.GeoDataFrame | str | os.PathLike[str] | None = None,
    layer: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
) -> gpd.GeoDataFrame:
    """Add up a grid's counts within each polygon.

    A cell's count lies evenly on its part inside the study area, and a polygon gets its exact
    fraction of that part. Polygons that overlap each get their full total.

    Parameters
    ----------
    grid : xarray.DataArray or path
        Counts per cell by ``y`` and ``x``, and perhaps by ``year``, on square cells in metres.
        A path names a grid that a run wrote.
    polygons : geopandas.GeoDataFrame or path
        In any coordinate system. A path names any vector file.
    outline : geopandas.GeoDataFrame or path, optional
        Polygons that make up the study area. A grid from censusgrid brings its own. For any other
        array the default is the cells that hold a value.
    layer, crs, encoding : str, optional
        Those of the polygons, where they leave them open.

    Returns
    -------
    geopandas.GeoDataFrame
        A copy of the polygons, with a column named as the grid is ("count" if it has no name) and
        ``share_covered``, the share of each polygon that lies in the study area. They replace any
        columns of those names. A file gives a column per band. Several years give both columns per
        year, as in ``people_2020``. The total is NaN for a polygon outside the study area.
        ``attrs["notes"]`` lists what was repaired or left without a total.

    Raises
    ------
    InputError
        If an argument cannot be used. The message says why, and what to do.

    Examples
    --------
    >>> import geopandas, rioxarray, shapely, xarray
    >>> cells = {"y": [150, 50], "x": [50, 150]}
    >>> grid = xarray.DataArray([[10, 20], [30, 40]], cells, name="people").rio.write_crs(3035)
    >>> halves = shapely.box([0, 150], 0, [150, 250], 200)
    >>> areas = geopandas.GeoDataFrame({"side": ["west", "east"]}, geometry=halves, crs=3035)
    >>> zonal_totals(grid, areas)[["side", "people", "share_covered"]]
       side  people  share_covered
    0  west    70.0            1.0
    1  east    30.0            0.5
    """
    source = as_vectors(polygons, "polygons")
    border = None if outline is None else as_vectors(outline, "outline")
    features = read_features(source, _file_options(layer=layer, crs=crs, encoding=encoding))
    if isinstance(grid, str | os.PathLike):
        columns, notes = _of_file(Path(grid).expanduser(), features, border)
    else:
        columns, notes = _of_array(grid, features, border)
    if isinstance(polygons, gpd.GeoDataFrame):
        features = polygons
    else:
        features = features.rename_geometry(unused("geometry", features.columns))
    result = features.assign(**columns)
    result.attrs["notes"] = notes
    return result


def zonal(
    grid: Path,
    polygons: Path,
    output: Path | None = None,
    outline: Path | None = None,
    **options: str | None,
) -> None:
    """The command. `options` are the `layer`, `crs` and `encoding` of the polygons."""
    if output:
        check_output(output, [grid, polygons, *([outline] if outline else [])])
    with _naming_options():
        border = as_vectors(outline, "outline") if outline else None
        features = read_features(as_vectors(polygons, "polygons"), _file_options(**options))
        columns, notes = _of_file(grid, features, border)
    totals = pd.DataFrame(index=features.index)
    for name, values in columns.items():
        column = unused(name, [*features.columns, *totals.columns])
        totals[column] = [float(f"{value:.{_DIGITS}g}") for value in values]
        if column != name:
            notes.append(f"The name '{name}' is taken, so that column is '{column}'.")
    write_table(features, totals, output)
    for note in notes:
        print(note, file=sys.stderr)


def _of_file(path: Path, features: gpd.GeoDataFrame, outline: Vectors | None) -> Totals:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with bounded_cache(), open_grid(path) as raster:
        counts, tags = counts_of_file(raster), raster.tags()
        if outline is None:
            study = _study_area(str(outline_beside(path, raster)), counts.extent, is_dissolved=True)
        else:
            study = _study_area(outline, counts.extent)
        columns, notes = _totals(counts, study, place(features, counts.extent))
    if "counts_from" in tags:
        notes.append(f"The counts are {tags['counts']}, from those of {tags['counts_from']}.")
    return columns, notes


def _of_array(grid: "xr.DataArray", features: gpd.GeoDataFrame, outline: Vectors | None) -> Totals:
    import xarray as xr

    if not isinstance(grid, xr.DataArray):
        hint = " Choose one of its variables." * isinstance(grid, xr.Dataset)
        raise InputError(
            f"`grid` must be an xarray.DataArray or a path, not {type(grid).__name__}.{hint}"
        )
    if grid.sizes.get("year") == 0:
        raise InputError("`grid` has no year left. Select one that it has.")
    grid = grid.squeeze(
        [each for each in grid.dims if each not in ("y", "x") and grid[each].size == 1]
    )
    by_year = (
        {f"_{each.year.item()}": each for each in grid.transpose("year", ...)}
        if "year" in grid.dims
        else {"": grid}
    )
    name = "count" if grid.name is None else str(grid.name)
    counts = {suffix: counts_of_array(each, name) for suffix, each in by_year.items()}
    extent = next(iter(counts.values())).extent
    areas, given = (
        place(features, extent),
        None if outline is None else _study_area(outline, extent),
    )
    columns: dict[str, Floats] = {}
    notes = []
    for suffix, each in by_year.items():
        study = _own_outline(each, extent) if given is None else given
        of_year, remarks = _totals(counts[suffix], study, areas)
        columns |= {column + suffix: values for column, values in of_year.items()}
        notes += remarks
    return columns, list(dict.fromkeys(notes))


def _own_outline(grid: "xr.DataArray", extent: Frame) -> Shapes | None:
    """The coordinate `outline` holds the path of a run's, or has a shape as its `wkt`."""
    if "outline" not in grid.coords:
        return None
    if wkt := grid.coords["outline"].attrs.get("wkt"):
        return shapely.get_parts(shapely.from_wkt(wkt))
    held = grid.coords["outline"].item()
    if zipped := re.fullmatch(r"/vsizip/\{(.*)\}/(.*)", held):
        held = gpd.read_parquet(io.BytesIO(zipfile.Path(*zipped.groups()).read_bytes()))
    elif not Path(held).is_file():
        raise InputError(
            f"{held} is missing. Run the target `grids` to write it, or set `outline`."
        )
    return _study_area(held, extent, is_dissolved=True)


def _study_area(outline: Vectors, extent: Frame, is_dissolved: bool = False) -> Shapes:
    shapes = place(read_features(outline, FileOptions()), extent).shapes
    return shapes if is_dissolved else dissolved(shapes)


def _totals(counts: Counts, study: Shapes | None, areas: Areas) -> Totals:
    sums, covered = zonal_sums(counts, study, areas.shapes)
    sums[covered == 0] = np.nan
    share = np.array([rounded(each) for each in (covered / areas.whole_area).clip(max=1)])
    partly = (share > 0) & (share < _ALL_BUT_SLIVERS)
    counted = {
        "Invalid polygons that were repaired": areas.repairs,
        "Rows without a polygon, and so without a total": np.isnan(share).sum(),
        "Polygons outside the study area, and so without a total": (share == 0).sum(),
        "Polygons partly outside, whose total is for the part inside": partly.sum(),
    }
    columns = dict(zip(counts.bands, sums.T, strict=True))
    columns[unused(COVERED, columns)] = share
    return columns, [f"{what}: {number:,}." for what, number in counted.items() if number]


def _file_options(**options: object) -> FileOptions:
    try:
        return FileOptions.model_validate(
            {name: str(value) for name, value in options.items() if value is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"`{problem['loc'][0]}`: {problem['ctx']['error']}.") from None


@contextmanager
def _naming_options() -> Iterator[None]:
    """Messages name arguments, which on the command line are options."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"`(layer|crs|encoding|outline):?", r"`--\1", str(error))) from None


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
