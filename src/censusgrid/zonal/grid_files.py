"""A grid to be summed, from a run's file or from memory, and the outline that belongs to it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyproj
import rasterio
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError, listing
from censusgrid.layout import OUTLINE, fill, within_results
from censusgrid.publish.columns import band_names
from censusgrid.publish.contents import FILE_NAME, Contents

if TYPE_CHECKING:
    import xarray as xr

_DEEPEST_GRID = 4


@dataclass(frozen=True)
class Counts:
    source: str
    extent: Frame
    bands: list[str]
    read: Callable[[slice, slice], Floats]
    """From rows and columns, the cells of every band. NaN is no value."""
    is_as_written: bool
    """An array's owner may have blanked cells on purpose, to count only the others."""


def counts_of_file(raster: DatasetReader) -> Counts:
    def read(rows: slice, columns: slice) -> Floats:
        try:
            cells = raster.read(window=Window.from_slices(rows, columns), masked=True)
        except RasterioIOError:
            raise InputError(f"{raster.name} is damaged. Run the study again.") from None
        return np.ma.filled(cells.astype(float), np.nan)

    left, _, _, top = raster.bounds
    extent = Frame(raster.crs.to_wkt(), left, top, raster.res[0], *raster.shape)
    return Counts(raster.name, extent, band_names(raster.descriptions), read, True)


def counts_of_array(grid: "xr.DataArray", name: str) -> Counts:
    import rioxarray  # noqa: F401 (gives arrays their `rio`)

    if set(grid.dims) != {"y", "x"}:
        raise InputError(
            f"`grid` has the dimensions {listing(grid.dims) or 'of one number'}, but needs y and "
            "x, and may have year. Choose along the others with `sel`, or `rename` them."
        )
    if not (grid.size and {"y", "x"} <= set(grid.coords)):
        raise InputError("`grid` has no cells, or no coordinates y and x for their centres.")
    if grid.rio.crs is None:
        raise InputError("`grid` has no coordinate system. Give it one with `rio.write_crs`.")
    crs = pyproj.CRS(grid.rio.crs)
    if not crs.is_projected or crs.axis_info[0].unit_conversion_factor != 1:
        raise InputError(f"`grid` is in {crs.name}, not in metres. Use the grid as it was made.")
    if grid.y[0] < grid.y[-1]:
        grid = grid.isel(y=slice(None, None, -1))
    steps = np.concatenate([np.diff(grid.x), -np.diff(grid.y)])
    size = float(steps[0] if len(steps) else grid.rio.transform().a)
    if not (size > 0 and np.allclose(steps, size)):
        raise InputError("`grid` needs square cells of one size, with x running from west to east.")

    def read(rows: slice, columns: slice) -> Floats:
        cells = grid.isel(y=rows, x=columns).transpose("y", "x").to_numpy()
        return np.where(cells == grid.rio.nodata, np.nan, cells.astype(float))

    left, top = float(grid.x[0]) - size / 2, float(grid.y[0]) + size / 2
    extent = Frame(crs.to_wkt(), left, top, size, grid.sizes["y"], grid.sizes["x"])
    return Counts("`grid`", extent, [name], read, False)


def open_grid(path: Path) -> DatasetReader:
    try:
        raster = rasterio.open(path)
    except RasterioIOError:
        raise InputError(
            f"{path} is no grid. Name one such as results/grids/blend/2020/100m.tif."
        ) from None
    tags = raster.tags()
    # Densities, coefficients and differences have the same tags, but their sums count nobody.
    holds_counts = raster.descriptions[0] == f"{tags.get('variable')} per cell"
    if not (holds_counts and {"method", "year"} <= set(tags)):
        raster.close()
        raise InputError(
            f"{path} is not a grid of counts as censusgrid wrote it. "
            "Name one in results/grids/ or results/exports/."
        )
    return raster


def outline_beside(path: Path, raster: DatasetReader) -> Path:
    tags = raster.tags()
    name = within_results(fill(OUTLINE, year=tags["year"]))
    # A results folder may be made of links, or a link may lead into one.
    above = [*path.absolute().parents[:_DEEPEST_GRID], *path.resolve().parents[:_DEEPEST_GRID]]
    results = next((folder for folder in above if (folder / FILE_NAME).is_file()), None)
    if results is None:
        raise InputError(
            f"{path} is without its outline, which totals along the study's border need. "
            f"Use the grid within its results folder or bundle, or set `outline` to their {name}. "
            f"If the results folder has no {FILE_NAME}, run the target `grids`, which writes both."
        )
    contents = Contents.load(results / FILE_NAME)
    if (
        tags["method"] not in contents.methods
        or int(tags["year"]) not in contents.years
        or raster.res[0] not in contents.resolutions
    ):
        raise InputError(
            f"{path} is left from an earlier run: {results / FILE_NAME} does not list it. "
            "Put its method, year and resolution in the config, and run the study again."
        )
    if not (results / name).is_file():
        raise InputError(
            f"{results / name} is missing, which totals along the study's border need. "
            "Run the target `grids` to write it, or set `outline` to the census's boundaries."
        )
    return results / name
