"""Cut units into pieces, and take the mask off them."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from censusgrid.census.polygons import Polygons
from censusgrid.config.sources import Mask
from censusgrid.core.arrays import Arrays, Floats, Ints, sum_by
from censusgrid.core.coverage import coverage, polygonal
from censusgrid.core.formats import is_vector
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.core.store import subtotals
from censusgrid.errors import InputError

if TYPE_CHECKING:
    pass

Habitable = Callable[[int, Arrays], Floats]
"""From a window and its cut, the share of its cell on which each piece is habitable."""
_UNIT_BITS = 32
# Less than this share of a cell is what rounding leaves where a shore and a border coincide.
_SHORELINE_NOISE = 1e-7


def cut(polygons: Polygons, frame: Frame) -> Arrays:
    """`cell`, `unit` and the `share` of the cell, for the finest pieces."""
    near = polygons.within(frame)
    shape, cell, share = coverage(near.shapes, frame)
    cell, unit, piece = _grouped(cell, near.unit[shape])
    return {"cell": cell, "unit": unit, "share": sum_by(piece, share).astype(np.float32)}


def shares_of(pieces: Arrays, part: Arrays) -> Floats:
    """The shares of `part`, a cut of less of the same units, in the order of `pieces`."""
    keys, part_keys = (_keys(each["cell"], each["unit"]) for each in (pieces, part))
    _, here, there = np.intersect1d(keys, part_keys, assume_unique=True, return_indices=True)
    shares = np.zeros(len(keys), np.float32)
    shares[here] = part["share"][there]
    return shares


def nest(grid: Grid, window: int, finest: Arrays, habitable: Habitable | None) -> Arrays:
    """The arrays behind `Pieces`, at every resolution."""
    cell, unit, share = finest["cell"], finest["unit"], finest["share"]
    open_share = share if habitable is None else np.minimum(habitable(window, finest), share)
    open_share = np.where((open_share < share) & (open_share < _SHORELINE_NOISE), 0, open_share)
    ground = cell_areas(grid.frame(window)).ravel()[cell]
    areas = (np.stack([share, open_share], axis=1) * ground[:, None]).astype(np.float32)

    arrays: dict[str, NDArray[np.number]] = dict(subtotals("units", unit, areas))

    def record(size: int) -> None:
        arrays.update({f"cell@{size}": cell, f"unit@{size}": unit})
        arrays.update({f"area@{size}": areas[:, 0], f"habitable@{size}": areas[:, 1]})

    record(grid.finest)
    for fine, coarse in pairwise(reversed(grid.resolutions)):
        factor, columns = coarse // fine, grid.frame(window, fine).columns
        row, column = np.divmod(cell, columns)
        cell, unit, parent = _grouped(row // factor * (columns // factor) + column // factor, unit)
        areas = sum_by(parent, areas).astype(np.float32)
        arrays[f"parent@{fine}"] = parent.astype(np.int32)
        record(coarse)
    return arrays


def _keys(cell: Ints, unit: Ints) -> Ints:
    return cell.astype(np.int64) << _UNIT_BITS | unit


def _grouped(cell: Ints, unit: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs in order, and each input's place among them."""
    keys = _keys(cell, unit)
    # The keys come in sorted runs, which a stable sort merges much faster than `np.unique` would.
    order = np.argsort(keys, kind="stable")
    starts = np.diff(keys[order], prepend=-1) != 0
    place = np.empty(len(keys), np.intp)
    place[order] = np.cumsum(starts) - 1
    first = order[starts]
    return cell[first].astype(np.int32), unit[first].astype(np.int32), place


def open_mask(
    spec: Mask,
    grid: Grid,
    polygons: Polygons,
    windows: list[int],
) -> tuple[Habitable, list[str]]:
    """With notes, which are the same whatever the `windows`."""
    if not is_vector(spec.path[0]):
        return _raster_mask(spec, grid), []
    if spec.values is not None:
        raise InputError("mask.values is for rasters. Choose polygons with `where`.")
    from censusgrid.io.features import Features

    # A country's lakes may all lie outside a dry district.
    features = Features(spec, grid, ["polygons"], windows=windows, may_surround=True)

    def habitable(window: int, pieces: Arrays) -> Floats:
        masked, _ = features.within(window)
        if not len(masked):
            return pieces["share"]
        frame = grid.frame(window)
        # The margin spares an overlay to units that only touch the frame's edge.
        around = shapely.box(*frame.padded(1).bounds)
        dry = polygonal(shapely.difference([around], shapely.disjoint_subset_union_all(masked)))
        parts = list(polygons.within(frame).inside(Polygons(dry, np.zeros(1, int)), frame))
        shapes, unit = zip(*((part.shapes, part.unit) for part in parts), strict=True)
        return shares_of(pieces, cut(Polygons(np.concatenate(shapes), np.concatenate(unit)), frame))

    return habitable, features.notes()


def _raster_mask(spec: Mask, grid: Grid) -> Habitable:
    from censusgrid.io.rasters import open_scenes
    from censusgrid.io.regrid import class_shares

    scenes = open_scenes(spec, grid.extent())

    def classify(pixels: Floats) -> np.ndarray:
        masked = pixels != 0 if spec.values is None else np.isin(pixels, spec.values)
        return masked.astype(np.int32) - 1

    def habitable(window: int, pieces: Arrays) -> Floats:
        masked, _ = class_shares(scenes, grid.frame(window), 1, classify)
        return pieces["share"] * (1 - masked.ravel()[pieces["cell"]]).clip(0)

    return habitable
