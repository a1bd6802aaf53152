"""Built-up land and people in two years, summed over the land that both years map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from censusgrid.census.cutting import cut
from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.polygons import Polygons
from censusgrid.config.covariates import Covariate, module_of
from censusgrid.config.sdg import Sdg
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.coverage import polygonal
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.core.store import Windowed
from censusgrid.covariates.derived import names, resolve_one
from censusgrid.covariates.stack import Renderer, Stack
from censusgrid.errors import InputError
from censusgrid.io.geotiff import opened

# Footprints overlap, and a cell is seldom as large on the ground as on the map.
_MOST_PER_UNIT = {"share": 1.001, "percent": 100.1, "m2": 2.0}


class BuiltUp:
    """One year's built-up land."""

    def __init__(
        self, settings: Sdg, grid: Grid, covariates: Sequence[tuple[Covariate, list[Any], Path]]
    ) -> None:
        """Of each covariate that it is or derives from: the settings, the inputs and the raster."""
        self.unit, self.stack = settings.unit or "share", Stack(path for *_, path in covariates)
        self.layers = [resolve_one(self.stack, each) for each in settings.built or []]
        most = _MOST_PER_UNIT[self.unit] * (grid.finest**2 if self.unit == "m2" else 1)
        for layer in self.layers:
            if layer.minimum < 0 or layer.maximum > most:
                raise InputError(
                    f"sdg.built: {layer.name} runs from {layer.minimum:g} to {layer.maximum:g} in "
                    f"cells of {grid.finest} m, so it is not built-up land in `unit: {self.unit}`."
                )
        # A finished covariate does not tell its filled cells from the others, but its source does.
        self.sources_with_gaps: list[Renderer] = [
            getattr(import_module(module_of(spec)), f"draw_{spec.kind}")(spec, grid, *inputs)
            for spec, inputs, path in covariates
            if _has_unknown_cells(spec, path)
        ]

    def shares(self, frame: Frame) -> Floats:
        values: Floats = self.stack.read(frame, names(self.layers)).sum(axis=0, dtype=float)
        if self.unit == "m2":
            return values / (1e6 * cell_areas(frame))
        return values / 100 if self.unit == "percent" else values


@dataclass(frozen=True)
class MappedYear:
    partition: Partition
    counts: Windowed
    built: BuiltUp
    polygons: Polygons | None
    """Needed only if the other year has other boundaries."""


def common_sums(start: MappedYear, end: MappedYear, window: int) -> Floats:
    """Per piece of `end`: km² that both years map, km² built in each, and each year's count.

    Land counts as mapped only where it is known how much of it is built up.
    """
    before, after = start.partition.pieces(window), end.partition.pieces(window)
    earlier: Ints = np.arange(len(before.cell))
    later, area = earlier, after.area
    if start.polygons and end.polygons:
        earlier, later, area = _overlaps(before, after, start.polygons, end.polygons)
    cell = after.cell[later]
    columns = [
        area,
        *(area * year.built.shares(after.frame).ravel()[cell] for year in (start, end)),
        start.counts[window]["count"][earlier] * _shares(earlier, area, before),
        end.counts[window]["count"][later] * _shares(later, area, after),
    ]
    sums = sum_by(later, np.stack(columns, axis=1), len(after.cell))
    for source in start.built.sources_with_gaps + end.built.sources_with_gaps:
        sums[np.isnan(source.render(window)).any(axis=0).ravel()[after.cell]] = 0
    return sums


def _shares(piece: Ints, area: Floats, pieces: Pieces) -> Floats:
    """Each part's share of its piece. Parts that fill a piece take exactly all of it."""
    filled = sum_by(piece, area, len(pieces.area))
    return ratio(area, np.where(filled > 0.9999 * pieces.area, filled, pieces.area)[piece])


def _overlaps(
    before: Pieces, after: Pieces, old: Polygons, new: Polygons
) -> tuple[Ints, Ints, Floats]:
    """The pairs of pieces that share land, and how much.

    Splitting whole cells by area would move people across borders that never changed.
    """
    frame = after.frame
    old, new = old.within(frame), new.within(frame)
    of_old, of_new = shapely.STRtree(new.shapes).query(old.shapes, "intersects")
    shared = polygonal(shapely.intersection(old.shapes[of_old], new.shapes[of_new]))
    parts = cut(Polygons(shared, np.arange(len(shared))), frame)
    cell, pair = parts["cell"], parts["unit"]
    earlier = before.find(cell, old.unit[of_old][pair])
    later = after.find(cell, new.unit[of_new][pair])
    found = (earlier >= 0) & (later >= 0)
    return earlier[found], later[found], (parts["share"] * cell_areas(frame).ravel()[cell])[found]


def _has_unknown_cells(spec: Covariate, path: Path) -> bool:
    """A number as `fill` says what a gap holds, but the 0 of a count is only its default.

    That default is right for a file that has no 0 of its own, and so writes 0 as nodata.
    """
    filled = float(opened(path).tags()["gap_share"])
    if spec.kind == "count" and spec.fill == 0:
        [layer] = Stack([path]).layers.values()
        return filled > 0 and not math.isclose(layer.nonzero_share + filled, 1)
    return filled > 0 and spec.fill == "nearest"
