"""Score grids on true counts for other polygons."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.features import rasterize

from censusgrid.assess.score import Score
from censusgrid.census.boundaries import read_rows, row_ids, row_shapes
from censusgrid.census.counts import counts_by_id
from censusgrid.config.assessment import UnitsReference
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes
from censusgrid.core.geotiff import read_frame
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.scores import Errors
from censusgrid.errors import InputError


def score_on_units(
    name: str,
    spec: UnitsReference,
    year: int,
    grid: Grid,
    grids: Mapping[str, Mapping[int, str | Path]],
) -> list[Score]:
    """A cell goes to the polygon under its centre. Polygons off the study are left out.

    So is, for all the grids, one that has a cell which some of them lack.
    """
    rows = read_rows(spec)
    ids = row_ids(rows, undated(spec.id))
    shapes, _ = row_shapes(rows, ids, grid.crs)
    unit, names = pd.factorize(ids)
    truth, _ = counts_by_id(spec.counts, year, list(names), rows, undated(spec.id))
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
    scores = []
    for (method, size), estimate in sums.items():
        chosen = scored & complete[size][:-1]
        km2 = float(np.median(area[chosen if chosen.any() else scored])) / 1e6
        errors = Errors().add(estimate[:-1][chosen], truth[chosen])
        scores.append(Score(method, year, size, "reference", name, km2, errors.measures()))
    return scores


def _lie_on_data(shapes: Shapes, frame: Frame, cells: Floats) -> Ints:
    """The shapes whose inner point is in a cell that has a value."""
    xy, shape = shapely.get_coordinates(shapely.point_on_surface(shapes), return_index=True)
    place = np.stack([frame.top - xy[:, 1], xy[:, 0] - frame.left], axis=1) // frame.size
    inside = ((place >= 0) & (place < frame.shape)).all(axis=1)
    return shape[inside][np.isfinite(cells.reshape(frame.shape)[*place[inside].astype(int).T])]
