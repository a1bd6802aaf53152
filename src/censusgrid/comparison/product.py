"""Another product's counts on the study's pieces, and how they score beside the methods."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from censusgrid.allocate import share_out
from censusgrid.census.pieces import Partition
from censusgrid.census.zones import Zones
from censusgrid.config.assessment import ComparedProduct, Reference
from censusgrid.config.methods import TrainingGrid
from censusgrid.core.arrays import (
    Arrays,
    Bools,
    Floats,
    block_sum,
    interpolation_matrix,
    ratio,
    sum_by,
)
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas, transformer
from censusgrid.core.scores import Errors, Score
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import Lazy
from censusgrid.io.geotiff import read_frame
from censusgrid.io.rasters import Scene, open_scenes
from censusgrid.io.regrid import totals
from censusgrid.validation.against_census import zonal_sums
from censusgrid.validation.against_reference import (
    UNTAUGHT,
    GridFiles,
    Referenced,
    score_on_reference,
    untaught,
    write_scratch,
)
from censusgrid.validation.folds import Folds

# The shares of habitable land on which a product may be unknown, since no two shores agree.
_ZONE_GAP = 0.05
_CELL_GAP = 0.02
_PRODUCT, _BLURRED = "(product)", "(blurred)"
_KNOTS = 33
_POINTS_PER_PIXEL = 4


@dataclass(frozen=True)
class Product:
    partition: Partition
    store: Windowed
    """From `regrid_product`."""

    @property
    def pixel_metres(self) -> float:
        return float(self.store[self.partition.grid.windows[0]]["pixel_metres"][0])

    @property
    def sizes(self) -> list[int]:
        """The study's resolutions that are no finer than the product."""
        return [size for size in self.partition.grid.resolutions if size > 0.9 * self.pixel_metres]

    @cached_property
    def _unit_sums(self) -> Floats:
        return gather(self.store.values(), "units", len(self.partition.unit_area))

    @property
    def unit_count(self) -> Floats:
        return self._unit_sums[:, 0]

    @property
    def unit_unknown(self) -> Floats:
        """Habitable square kilometres of which the product says nothing."""
        return self._unit_sums[:, 1]

    @property
    def unit_with_data(self) -> Floats:
        """Square kilometres."""
        return self._unit_sums[:, 2]

    def reaches(self, zones: Zones) -> Bools:
        return zones.sums(self.unit_with_data) > 0

    def covers(self, zones: Zones) -> Bools:
        allowed = _ZONE_GAP * zones.sums(self.partition.unit_habitable)
        return self.reaches(zones) & (zones.sums(self.unit_unknown) <= allowed)

    def as_published(self, zones: Zones) -> "ProductCounts":
        """A zone without any data lies beyond the product, even if its gaps are empty land."""
        known = self.reaches(zones)[zones.of_unit]
        return ProductCounts(self, known, lambda window: self.store[window]["count"])

    def rescaled(self, zones: Zones) -> "ProductCounts":
        """A zone that the product leaves empty, or does not cover, is spread by area."""
        partition, known = self.partition, self.covers(zones)[zones.of_unit]
        per_unit = [self.unit_count * known, partition.unit_habitable, partition.unit_area]
        sums = [zones.sums(each) for each in per_unit]

        def of_window(window: int) -> Floats:
            pieces = partition.pieces(window)
            weights = self.store[window]["count"] * known[pieces.unit]
            bases = [weights, pieces.habitable, pieces.area]
            return share_out(zones.count, zones.of_unit[pieces.unit], bases, sums)

        return ProductCounts(self, known, of_window)


@dataclass(frozen=True, eq=False)
class ProductCounts(Mapping[int, Arrays]):
    """Like a method's counts per piece, but worked out on demand."""

    product: Product
    unit_is_known: Bools
    of_window: Callable[[int], Floats]

    def __iter__(self) -> Iterator[int]:
        return iter(self.product.store)

    def __len__(self) -> int:
        return len(self.product.store)

    def __getitem__(self, window: int) -> Arrays:
        return {"count": self.of_window(window)}

    def cells(self, window: int) -> dict[int, Floats]:
        """Per resolution; NaN outside the study area, and where the product is unknown."""
        pieces, grid = self.product.partition.pieces(window), self.product.partition.grid
        unknown = self.product.store[window]["unknown"]
        unknown = np.where(self.unit_is_known[pieces.unit], unknown, pieces.area)
        columns = [self.of_window(window), unknown, pieces.habitable, pieces.area]
        sums = np.reshape([pieces.per_cell(each) for each in columns], (-1, *pieces.frame.shape))
        cells, finer = {}, grid.finest
        for size in reversed(grid.resolutions):
            sums, finer = sums if size == finer else block_sum(sums, size // finer), size
            count, gap, habitable, area = sums
            cells[size] = np.where((area > 0) & (gap <= _CELL_GAP * habitable), count, np.nan)
        return cells


class _Footprint(Scene):
    """Has data wherever the file has pixels."""

    def read(self, window: Window) -> Floats:
        return np.zeros((window.height, window.width), np.float32)


def regrid_product(spec: ComparedProduct, partition: Partition) -> Lazy[int, Arrays]:
    """The store of a `Product`."""
    extent = partition.grid.extent()
    scenes = open_scenes(spec, extent)
    pixel_metres = np.array([scenes[0].pixel_metres(extent)])

    def of_window(window: int) -> Arrays:
        pieces = partition.pieces(window)
        frame, cell = pieces.frame, pieces.cell
        sums, with_data = totals(scenes, frame)
        known = with_data
        if spec.gaps == "empty" and with_data.ravel()[cell].min(initial=1) < 0.999:
            known = totals([_Footprint(**vars(scene)) for scene in scenes], frame)[1]
        with_data, known = ((share * cell_areas(frame)).ravel() for share in (with_data, known))

        # Where data and study both end within a cell, as on a coast, they are taken to overlap.
        spread_over = np.maximum(with_data, pieces.per_cell(pieces.area))
        count = ratio(np.nan_to_num(sums).ravel(), spread_over)[cell] * pieces.area
        known_share = ratio(known, pieces.per_cell(pieces.habitable)).clip(max=1)
        unknown = (1 - known_share[cell]) * pieces.habitable
        seen = ratio(with_data, spread_over)[cell] * pieces.area
        return {
            "count": count.astype(np.float32),
            "unknown": unknown.astype(np.float32),
            "pixel_metres": pixel_metres,
            "pixel_knots": pixel_knots(scenes[0], frame, pixel_metres[0]),
            **subtotals("units", pieces.unit, np.stack([count, unknown, seen], axis=1)),
        }

    return Lazy(of_window, partition.grid.windows)


@dataclass(frozen=True)
class ScorePair:
    """A method and the product, scored on the same counts."""

    of_method: Score
    of_product: dict[str, float]
    blurred: bool = False
    """Whether our grid was first passed through the product's pixels."""


def pair_on_hidden_zones(
    product: Product, folds: Folds, scores: Sequence[Score], threads: int = 1
) -> list[ScorePair]:
    """`scores` are the methods' held-out ones. Empty if no hidden zones are covered."""
    partition, zones = product.partition, folds.known_counts.training
    covered = product.covers(zones)
    theirs = {size: np.zeros(len(zones)) for size in partition.grid.resolutions}
    merged, has_gap = np.zeros(len(zones), int), np.zeros(len(zones), bool)
    for fold in np.unique(folds.fold[folds.fold >= 0]):
        hidden, parent = folds.fold == fold, np.zeros(len(zones), int)
        parent[zones.of_unit] = folds.known_without(fold).control.of_unit
        merged[hidden] = (fold * len(zones) + parent)[hidden]
        has_gap[hidden] = (sum_by(parent, ~covered) > 0)[parent[hidden]]
        counts = product.rescaled(zones.merged(2 * parent + covered))
        for size, sums in zonal_sums(partition, zones, counts, threads).items():
            theirs[size][hidden] = sums[hidden]

    # What the product covers of a merged zone is a merged zone itself, for both sides.
    scored = (folds.fold >= 0) & covered
    scored &= sum_by(merged, scored)[merged] > 1
    if not scored.any():
        return []
    merged, has_gap, truth = merged[scored], has_gap[scored], zones.count[scored]

    def measures(estimates: Floats) -> dict[str, float]:
        estimate = estimates[scored]
        factor = ratio(sum_by(merged, truth), sum_by(merged, estimate))[merged]
        return Errors().add(np.where(has_gap, estimate * factor, estimate), truth).measures()

    km2 = float(np.median(zones.sums(partition.unit_area)[scored]))
    return [
        ScorePair(
            replace(score, unit_km2=km2, measures=measures(score.estimates), estimates=None),
            measures(theirs[score.resolution]),
        )
        for score in scores
        if score.estimates is not None
    ]


def pair_on_references(
    product: Product,
    kept: Zones,
    references: Mapping[str, Reference],
    year: int,
    grids: GridFiles,
    scratch: Path,
    threads: int = 1,
    training_grid: TrainingGrid | None = None,
) -> list[ScorePair]:
    """The product is rescaled to the zones that the grids have `kept`."""
    if not references:
        return []
    grid, published, pairs = product.partition.grid, next(iter(grids)), []

    def blurred(window: int) -> dict[int, Floats]:
        finest, knots = grids[published][grid.finest], product.store[window]["pixel_knots"]
        return blurred_cells(finest, grid, window, knots, product.pixel_metres)

    made = {_PRODUCT: product.rescaled(kept).cells} | ({_BLURRED: blurred} if product.sizes else {})
    left_out = {UNTAUGHT: untaught(training_grid, product.partition)} if training_grid else {}
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        scored = dict(grids)
        for key, cells in {**made, **left_out}.items():
            scored[key] = write_scratch(cells, grid, Path(folder) / key, threads)
        for name, spec in references.items():
            scores = {
                (each.method, each.resolution): each
                for each in score_on_reference(
                    name, Referenced(spec, year, product.partition, scored)
                )
                if each.measures["n"] and (spec.kind == "units" or each.resolution in product.sizes)
            }
            for (method, size), score in scores.items():
                theirs = scores[_PRODUCT, size].measures
                if method in grids:
                    pairs.append(ScorePair(score, theirs))
                elif method == _BLURRED and _differ(score, scores[published, size]):
                    pairs.append(ScorePair(replace(score, method=published), theirs, blurred=True))
    return pairs


def _differ(one: Score, other: Score) -> bool:
    return not math.isclose(one.measures["mae"], other.measures["mae"], rel_tol=0.01, abs_tol=1e-4)


def pixel_knots(scene: Scene, frame: Frame, pixel_metres: float) -> Floats:
    """The scene's column and row, on a coarse mesh over the frame and its halo."""
    left, bottom, right, top = frame.padded(_halo(frame, pixel_metres)).bounds
    mesh = np.meshgrid(np.linspace(left, right, _KNOTS), np.linspace(top, bottom, _KNOTS))
    x, y = np.nan_to_num(transformer(frame.crs, scene.crs).transform(*mesh), posinf=0, neginf=0)
    if scene.geographic:
        x = np.unwrap(np.unwrap(x, period=360), period=360, axis=0)
    return np.stack(~scene.transform @ (x, y))


def blurred_cells(
    finest: str | Path, grid: Grid, window: int, knots: Floats, pixel_metres: float
) -> dict[int, Floats]:
    """Per resolution: the grid summed into the pixels, and spread evenly within each."""
    frame = grid.frame(window)
    halo = _halo(frame, pixel_metres)
    cells = read_frame(finest, frame.padded(halo), [1])[0]
    factor = min(math.ceil(_POINTS_PER_PIXEL * grid.finest / pixel_metres), _POINTS_PER_PIXEL)
    points = cells.repeat(factor, axis=0).repeat(factor, axis=1)
    down, across = (
        interpolation_matrix(np.linspace(0, length, _KNOTS), np.arange(length) + 0.5)
        for length in points.shape
    )
    inside = np.isfinite(points)
    column, row = (np.floor(down @ each @ across.T)[inside].astype(np.int64) for each in knots)
    # The points come in sorted runs, which a stable sort merges quickly.
    *_, pixel = np.unique(row * 2**32 + column, return_index=True, return_inverse=True)
    points[inside] = ratio(sum_by(pixel, points[inside]), np.bincount(pixel))[pixel]
    cells = block_sum(points, factor)[halo:-halo, halo:-halo] / factor**2
    sums = np.stack([np.nan_to_num(cells), np.isfinite(cells)])
    by_size = {size: block_sum(sums, size // grid.finest) for size in grid.resolutions}
    return {size: np.where(known > 0, count, np.nan) for size, (count, known) in by_size.items()}


def _halo(frame: Frame, pixel_metres: float) -> int:
    """Enough cells to hold a sheared pixel whole."""
    return math.ceil(2 * pixel_metres / frame.size)
