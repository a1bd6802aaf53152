"""Sum a grid over any polygons. A cell's count lies evenly on its part inside the study area."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from censusgrid.census.cutting import cut
from censusgrid.census.pieces import Partition
from censusgrid.census.polygons import Polygons, split
from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import Shapes, coverage, polygonal
from censusgrid.core.grid import Frame
from censusgrid.core.store import Windowed
from censusgrid.errors import InputError, listing
from censusgrid.io.antimeridian import unwrapped
from censusgrid.io.contents import FILE_NAME, Contents, band_names
from censusgrid.io.vectors import Vectors, name_of, projected, read_batches, repaired
from censusgrid.layout import OUTLINE, fill, within_results

if TYPE_CHECKING:
    import xarray as xr

_WINDOW_CELLS = 512
_BATCH_CELLS = 2**20
# Rounding leaves shares of a cell, and of a count, that are smaller than this.
_NOISE = 1e-6
_NEGLIGIBLE_COUNT = 1e-3
_MARGIN = 0.25
_LONGEST_EDGE_METRES = 10_000
_LONGEST_EDGE_DEGREES = 1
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


def zonal_sums(counts: Counts, outline: Shapes | None, shapes: Shapes) -> tuple[Floats, Floats]:
    """Per shape: the sum of each band, and the square metres inside the study area.

    Without an `outline`, the study area is the cells that hold a value.
    """
    sums, covered = np.zeros((len(shapes), len(counts.bands))), np.zeros(len(shapes))
    areas = Polygons(shapes, np.arange(len(shapes)))
    study = None if outline is None else Polygons(outline, np.arange(len(outline)))
    windows = split(counts.extent, _WINDOW_CELLS)
    boxes = shapely.box(*np.transpose([window.bounds for window in windows]))
    for index in np.unique(shapely.STRtree(boxes).query(shapes)[1]):
        window = windows[index]
        cells = counts.read(*counts.extent.overlap(window)).reshape(len(counts.bands), -1).T
        near = areas.within(window)
        if study is None:
            full, sets = np.nan_to_num(cells), iter([near])
        else:
            inside = study.within(window)
            full, sets = _per_whole_cell(counts, cells, window, inside), near.inside(inside, window)
        for parts in sets:
            for batch in _batches(parts.shapes, window):
                part, cell, share = coverage(parts.shapes[batch], window)
                rows = parts.unit[batch]
                sums[rows] += sum_by(part, full[cell] * share[:, None].astype(float), len(rows))
                if study is None:
                    valued = share * ~np.isnan(cells[cell, 0])
                    covered[rows] += sum_by(part, valued, len(rows)) * window.size**2
                else:
                    covered[rows] += shapely.area(parts.shapes[batch])
    return sums, covered


def _per_whole_cell(counts: Counts, cells: Floats, frame: Frame, study: Polygons) -> Floats:
    """By cell and band: what the cell would hold if all of it were inside the study area."""
    _, cell, share = coverage(study.shapes, frame)
    inside, sizes = sum_by(cell, share, frame.cells), np.abs(np.nan_to_num(cells[:, 0]))
    unplaced = sizes[inside == 0] > max(_NOISE * sizes.max(), _NEGLIGIBLE_COUNT)
    if unplaced.any() or (counts.is_as_written and (inside[np.isnan(cells[:, 0])] > _NOISE).any()):
        raise InputError(
            f"{counts.source} does not cover the same area as its outline, so they are not from "
            "one run. Run the study again, or set `outline` to the one that came with the grid."
        )
    return ratio(np.nan_to_num(cells), inside[:, None])


def _batches(shapes: Shapes, frame: Frame) -> list[Ints]:
    """Overlapping polygons may each cover the whole frame, so only some are held at a time."""
    left, bottom, right, top = np.nan_to_num(shapely.bounds(shapes)).T / frame.size
    batch = np.cumsum((right - left + 2) * (top - bottom + 2)) // _BATCH_CELLS
    return np.split(np.arange(len(shapes)), np.flatnonzero(np.diff(batch)) + 1)


@dataclass(frozen=True)
class Areas:
    shapes: Shapes
    """Valid and in the grid's CRS, without their parts far from the grid."""
    whole_area: Floats
    """With those parts, in square metres. NaN for a row that holds no polygon."""
    repairs: int


def sums_of_pieces(
    partition: Partition, units: Polygons, counts: Windowed, areas: Areas
) -> tuple[Floats, Floats]:
    """Per area: its total, and its share inside the units.

    A count lies evenly on its piece, so that no border between units is blurred by the cells.
    """
    sums, covered = np.zeros((2, len(areas.shapes)))
    targets = Polygons(areas.shapes, np.arange(len(sums)))
    for window in partition.grid.windows:
        pieces, frame = partition.pieces(window), partition.grid.frame(window)
        own, near = units.within(frame), targets.within(frame)
        whole = cut(units, frame)["share"]
        target, shape = shapely.STRtree(own.shapes).query(near.shapes, "intersects")
        parts = polygonal(shapely.intersection(near.shapes[target], own.shapes[shape]))
        part, cell, share = coverage(parts, frame)
        piece = pieces.find(cell, own.unit[shape[part]])
        people = ratio(counts[window]["count"].astype(float), whole)[piece] * share * (piece >= 0)
        sums += sum_by(near.unit[target[part]], people, len(sums))
        covered += sum_by(near.unit[target], shapely.area(parts), len(sums))
    return np.where(covered > 0, sums, np.nan), (covered / areas.whole_area).clip(max=1).round(6)


def read_features(source: Vectors, options: FileOptions) -> gpd.GeoDataFrame:
    batches, path = list(read_batches([source], options)), name_of(source)
    if not sum(map(len, batches)):
        raise InputError(f"{path} has no rows.")
    features = pd.concat(batches, ignore_index=True)
    if not (shapely.get_dimensions(features.geometry.to_numpy()) == 2).any():
        raise InputError(f"{path} holds no polygons. Buffer points and lines first.")
    return features


def place(features: gpd.GeoDataFrame, extent: Frame) -> Areas:
    crs = features.crs
    shapes = polygonal(shapely.force_2d(features.geometry.to_numpy()))
    shapes, repairs = repaired(unwrapped(shapes) if crs.is_geographic else shapes)
    # Far from its centre a projection tears polygons, or turns them inside out.
    near, kept = shapes.copy(), np.ones(len(shapes))
    if (surroundings := _surroundings(extent, crs)) is not None:
        shapely.prepare(surroundings)
        far = ~shapely.covers(surroundings, shapes)
        near[far] = polygonal(shapely.intersection(shapes[far], surroundings))
        kept[far] = ratio(_sizes(near[far], crs), _sizes(shapes[far], crs))
    if crs.is_projected and crs != extent.crs:
        longest = _LONGEST_EDGE_METRES / crs.axis_info[0].unit_conversion_factor
        long = shapely.length(near) > longest
        near[long] = shapely.segmentize(near[long], longest)
    near, _ = repaired(polygonal(projected(gpd.GeoDataFrame(geometry=near, crs=crs), extent.crs)))
    area = shapely.area(near)
    whole_area = np.where(area > 0, ratio(area, kept), np.inf)
    return Areas(near, np.where(shapely.area(shapes) > 0, whole_area, np.nan), repairs)


def _surroundings(extent: Frame, crs: pyproj.CRS) -> shapely.Geometry | None:
    """An ample box around the grid, if `crs` can show it."""
    to_crs = pyproj.Transformer.from_crs(extent.crs, crs, always_xy=True)
    left, bottom, right, top = bounds = to_crs.transform_bounds(*extent.bounds)
    if not np.isfinite(bounds).all():
        return None
    right += 360 * (right < left)
    across, up = _MARGIN * (right - left), _MARGIN * (top - bottom)
    turns = np.array([-360, 0, 360] if crs.is_geographic else [0])
    return shapely.union_all(
        shapely.box(left - across + turns, bottom - up, right + across + turns, top + up)
    )


def _sizes(shapes: Shapes, crs: pyproj.CRS) -> Floats:
    """Areas that can be compared with each other."""
    if crs.is_geographic:
        shapes = shapely.transform(
            shapely.segmentize(shapes, _LONGEST_EDGE_DEGREES),
            lambda x, y: (x, np.sin(np.radians(y))),
            interleaved=False,
        )
    return shapely.area(shapes)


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
