"""Score grids on true counts per cell or polygon, but not where a method learned them."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.features import rasterize

from censusgrid.census.boundaries import read_rows, row_ids, row_shapes
from censusgrid.census.counts import counts_by_id
from censusgrid.census.pieces import Partition, Pieces
from censusgrid.config.assessment import Reference
from censusgrid.config.methods import TrainingGrid
from censusgrid.core.arrays import Bools, Floats, Ints, block_sum, sum_by
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.core.scores import Errors, Score
from censusgrid.core.threads import Lazy
from censusgrid.errors import InputError, listing
from censusgrid.io import geotiff
from censusgrid.io.geotiff import read_frame
from censusgrid.io.rasters import open_scenes
from censusgrid.io.regrid import totals
from censusgrid.methods.neural.training_grid import open_training_grid

GridFiles = Mapping[str, Mapping[int, str | Path]]
"""Per method and resolution."""
UNTAUGHT = "(untaught)"
# A sliver of a cell is an error of reprojection, and tells nothing of its count.
_SLIVER = 0.02
# A reference cell that reaches further out of the study area counts people who are not in it.
_WHOLE = 0.98


@dataclass(frozen=True)
class Referenced:
    """One year's grids and their reference."""

    spec: Reference
    year: int
    partition: Partition
    grids: GridFiles
    training_grid: TrainingGrid | None = None
    """The year's, if any of the methods learned from one."""


def score_on_reference(name: str, now: Referenced, before: Referenced | None = None) -> list[Score]:
    """The scores of the year, and those of the change since the year `before`.

    A training grid may have been made from the reference, so its cells are left out for all.
    """
    score = score_on_grid if now.spec.kind == "grid" else score_on_units
    with tempfile.TemporaryDirectory() as folder:
        now = _without_taught(now, Path(folder))
        scores = score(name, now)
        if now.training_grid and not any(each.measures["n"] for each in scores):
            raise InputError(
                f"reference.{name}: `training_grid` covers all of it in {now.year}. A method "
                "cannot be scored on what it learned from: give each its own area."
            )
        scores += score(name, now, _without_taught(before, Path(folder))) if before else []
    return [each for each in scores if each.method != UNTAUGHT]


def _without_taught(given: Referenced, folder: Path) -> Referenced:
    """With one more grid that lacks those cells. What one grid lacks is scored in none."""
    if not given.training_grid:
        return given
    cells = untaught(given.training_grid, given.partition)
    files = write_scratch(cells, given.partition.grid, folder / str(given.year))
    return replace(given, grids={**given.grids, UNTAUGHT: files})


def untaught(spec: TrainingGrid, partition: Partition) -> Callable[[int], dict[int, Floats]]:
    """Per window and resolution: 0 in the study's cells of which it says nothing, else NaN."""
    grid = partition.grid
    scenes = open_training_grid(spec, grid.extent())

    def of_window(window: int) -> dict[int, Floats]:
        pieces = partition.pieces(window)
        taught = totals(scenes, pieces.frame)[1] > _SLIVER
        inside = pieces.per_cell(pieces.area).reshape(taught.shape) > 0
        sums = {
            size: block_sum(np.stack([inside, taught]), size // grid.finest)
            for size in grid.resolutions
        }
        return {
            size: np.where((own > 0) & (seen == 0), 0, np.nan) for size, (own, seen) in sums.items()
        }

    return of_window


def write_scratch(
    of_window: Callable[[int], dict[int, Floats]], grid: Grid, folder: Path, threads: int = 1
) -> dict[int, Path]:
    folder.mkdir()
    paths = {size: folder / f"{size}m.tif" for size in grid.resolutions}
    with geotiff.bounded_cache(), ExitStack() as stack:
        rasters = {
            size: stack.enter_context(geotiff.create(path, grid.extent(size), 1, grid.window_cells))
            for size, path in paths.items()
        }
        for window, cells in Lazy(of_window, grid.windows).stream(threads):
            for size, raster in rasters.items():
                geotiff.write_frame(raster, grid.frame(window, size), cells[size][None])
    return paths


def score_on_grid(name: str, now: Referenced, before: Referenced | None = None) -> list[Score]:
    """Of the counts, or of their change. Grids finer than the reference get no score.

    A cell that one of the grids lacks is left out for all.
    """
    grid, source = now.partition.grid, listing(now.spec.files())
    years = [
        (each, open_scenes(each.spec, grid.extent()))
        for each in (now, before)
        if each and each.spec.kind == "grid"
    ]
    pixel = max(scenes[0].pixel_metres(grid.extent()) for _, scenes in years)
    sizes = [size for size in grid.resolutions if size > 0.9 * pixel]
    if not sizes:
        raise InputError(
            f"{source} has cells of {pixel:,.0f} m, coarser than any grid. "
            "Add that size to `grid.resolutions`."
        )
    methods = [method for method in now.grids if method != UNTAUGHT]
    errors: dict[tuple[str, int], Errors] = defaultdict(Errors)
    has_data = False
    for window in grid.windows:
        layers = []
        for each, scenes in years:
            pieces = each.partition.pieces(window, sizes[-1])
            truth, covered = totals(scenes, pieces.frame)
            known = (covered > _WHOLE) & whole_cells(pieces)
            has_data |= bool(known.any())
            cells = {
                method: read_frame(paths[sizes[-1]], pieces.frame, [1])[0]
                for method, paths in each.grids.items()
            }
            known &= np.isfinite(list(cells.values())).all(axis=0)
            layers.append(np.where(known, [truth, *(cells[name] for name in methods)], np.nan))
        scored = layers[0] - layers[1] if before else layers[0]
        for size in sizes:
            factor = size // sizes[-1]
            known = block_sum(np.isfinite(scored[0]), factor) > 0
            truth, *estimates = block_sum(np.nan_to_num(scored), factor)[:, known]
            for method, estimate in zip(methods, estimates, strict=True):
                errors[method, size].add(estimate, truth)
    if not has_data:
        raise InputError(f"{source} has no data in any cell that lies inside the study area.")
    return [
        _score(name, method, size, (size / 1000) ** 2, errors[method, size], now, before)
        for method, size in product(methods, sizes)
    ]


def _score(
    name: str,
    method: str,
    size: int,
    km2: float,
    errors: Errors,
    now: Referenced,
    before: Referenced | None,
) -> Score:
    if before is None:
        return Score(method, now.year, size, "reference", name, km2, errors.measures())
    measures = errors.measures_of_change()
    return Score(method, now.year, size, "change", name, km2, measures, since=before.year)


def whole_cells(pieces: Pieces) -> Bools:
    """The cells of the frame that lie inside the study area."""
    frame = pieces.frame
    return pieces.per_cell(pieces.area).reshape(frame.shape) / cell_areas(frame) > _WHOLE


def score_on_units(name: str, now: Referenced, before: Referenced | None = None) -> list[Score]:
    """Of the counts, or of their change in the polygons that have kept their id and area."""
    scores, earlier = [], _unit_tables(before) if before else {}
    for (method, size), units in _unit_tables(now).items():
        km2 = float(units.km2.median())
        if (method, size) in earlier:
            then = earlier[method, size].reindex(units.index)
            units = (units - then)[np.isclose(units.km2, then.km2, _SLIVER)]
        errors = Errors().add(units.estimate.to_numpy(), units.truth.to_numpy())
        scores.append(_score(name, method, size, km2, errors, now, before))
    return scores


def _unit_tables(given: Referenced) -> dict[tuple[str, int], pd.DataFrame]:
    """By method and resolution. A cell goes to the polygon under its centre.

    Polygons off the study are left out, and so is one with a cell that some of the grids lack.
    """
    spec, year, grid, grids = given.spec, given.year, given.partition.grid, given.grids
    assert spec.kind == "units"
    rows = read_rows(spec)
    ids = row_ids(rows, spec.id)
    shapes, _ = row_shapes(rows, ids, grid.crs)
    unit, names = pd.factorize(ids)
    truth, _ = counts_by_id(spec.counts, year, list(names), rows, spec.id)
    tree = shapely.STRtree(shapes)

    sums: dict[tuple[str, int], Floats] = defaultdict(lambda: np.zeros(len(names) + 1))
    centres_inside, on_study = np.zeros(len(names) + 1), np.zeros(len(names), bool)
    complete = {size: np.ones(len(names) + 1, bool) for size in grid.resolutions}
    for window in grid.windows:
        near = np.sort(tree.query(shapely.box(*grid.frame(window).bounds)))
        for size in grid.resolutions if len(near) else []:
            frame = grid.frame(window, size)
            owner = rasterize(
                zip(shapes[near], unit[near], strict=True),
                frame.shape,
                fill=len(names),
                transform=rasterio.Affine(*frame.affine),
                dtype="int32",
            ).ravel()
            each = [read_frame(paths[size], frame, [1]).ravel() for paths in grids.values()]
            for method, cells in zip(grids, each, strict=True):
                sums[method, size] += sum_by(owner, np.nan_to_num(cells), len(names) + 1)
            cells = np.fmax.reduce(each)
            complete[size][owner[np.isfinite(cells) & np.isnan(each).any(axis=0)]] = False
            if size == grid.finest:
                centres_inside += sum_by(owner, np.isfinite(cells), len(names) + 1)
                on_study[unit[near][_lie_on_data(shapes[near], frame, cells)]] = True

    area = sum_by(unit, shapely.area(shapes))
    # Small polygons may hold no centre at all, so a few cells are granted.
    scored = np.isfinite(truth) & (centres_inside[:-1] + 4 > 0.9 * area / grid.finest**2)
    scored &= on_study | (centres_inside[:-1] > 0)
    if not scored.any() or not sums:
        raise InputError(f"{rows.attrs['source']}: no unit with a count lies in the study area.")
    units = pd.DataFrame({"truth": truth, "km2": area / 1e6}, names)
    return {
        (method, size): units.assign(estimate=estimate[:-1])[scored & complete[size][:-1]]
        for (method, size), estimate in sums.items()
    }


def _lie_on_data(shapes: Shapes, frame: Frame, cells: Floats) -> Ints:
    """The shapes whose inner point is in a cell that has a value."""
    xy, shape = shapely.get_coordinates(shapely.point_on_surface(shapes), return_index=True)
    place = np.stack([frame.top - xy[:, 1], xy[:, 0] - frame.left], axis=1) // frame.size
    inside = ((place >= 0) & (place < frame.shape)).all(axis=1)
    return shape[inside][np.isfinite(cells.reshape(frame.shape)[*place[inside].astype(int).T])]
