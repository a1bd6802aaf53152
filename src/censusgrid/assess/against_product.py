"""Score another product beside the study's methods, with the same totals and on the same units."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from censusgrid.assess.against_census import zonal_sums
from censusgrid.assess.against_reference import (
    UNTAUGHT,
    GridFiles,
    score_on_reference,
    untaught,
    write_scratch,
)
from censusgrid.assess.blurring import blurred_cells
from censusgrid.assess.folds import Folds
from censusgrid.assess.product import Product
from censusgrid.assess.score import Score
from censusgrid.census.zones import Zones
from censusgrid.config.assessment import Reference
from censusgrid.config.training_grid import TrainingGrid
from censusgrid.core.arrays import Floats, ratio, sum_by
from censusgrid.core.scores import Errors

_PRODUCT, _BLURRED = "(product)", "(blurred)"


@dataclass(frozen=True)
class Contest:
    ours: Score
    theirs: dict[str, float]
    """The product's measures on the same units."""
    blurred: bool = False
    """Whether our grid was first passed through the product's pixels."""


def contest_held_out(
    product: Product, folds: Folds, scores: Sequence[Score], threads: int = 1
) -> list[Contest]:
    """`scores` are the methods' held-out ones. Empty if no hidden zones are covered."""
    land, zones = product.land, folds.knowledge.training
    covered = product.covers(zones)
    theirs = {size: np.zeros(len(zones)) for size in land.grid.resolutions}
    merged, has_gap = np.zeros(len(zones), int), np.zeros(len(zones), bool)
    for fold in np.unique(folds.fold[folds.fold >= 0]):
        hidden, parent = folds.fold == fold, np.zeros(len(zones), int)
        parent[zones.of_unit] = folds.knowledge_without(fold).control.of_unit
        merged[hidden] = (fold * len(zones) + parent)[hidden]
        has_gap[hidden] = (sum_by(parent, ~covered) > 0)[parent[hidden]]
        counts = product.rescaled(zones.merged(2 * parent + covered))
        for size, sums in zonal_sums(land, zones, counts, threads).items():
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

    km2 = float(np.median(zones.sums(land.unit_area)[scored]))
    return [
        Contest(
            replace(score, unit_km2=km2, measures=measures(score.estimates), estimates=None),
            measures(theirs[score.resolution]),
        )
        for score in scores
        if score.estimates is not None
    ]


def contest_references(
    product: Product,
    kept: Zones,
    references: Mapping[str, Reference],
    year: int,
    grids: GridFiles,
    scratch: Path,
    threads: int = 1,
    training_grid: TrainingGrid | None = None,
) -> list[Contest]:
    """The product is rescaled to the zones that the grids have `kept`."""
    if not references:
        return []
    grid, published, contests = product.land.grid, next(iter(grids)), []

    def blurred(window: int) -> dict[int, Floats]:
        finest, knots = grids[published][grid.finest], product.store[window]["pixel_knots"]
        return blurred_cells(finest, grid, window, knots, product.pixel_metres)

    made = {_PRODUCT: product.rescaled(kept).cells} | ({_BLURRED: blurred} if product.sizes else {})
    left_out = {UNTAUGHT: untaught(training_grid, product.land)} if training_grid else {}
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        rivals = dict(grids)
        for key, cells in {**made, **left_out}.items():
            rivals[key] = write_scratch(cells, grid, Path(folder) / key, threads)
        for name, spec in references.items():
            scores = {
                (each.method, each.resolution): each
                for each in score_on_reference(name, spec, year, product.land, rivals)
                if each.measures["n"] and (spec.kind == "units" or each.resolution in product.sizes)
            }
            for (method, size), score in scores.items():
                theirs = scores[_PRODUCT, size].measures
                if method in grids:
                    contests.append(Contest(score, theirs))
                elif method == _BLURRED and _differ(score, scores[published, size]):
                    contests.append(Contest(replace(score, method=published), theirs, blurred=True))
    return contests


def _differ(one: Score, other: Score) -> bool:
    return not math.isclose(one.measures["mae"], other.measures["mae"], rel_tol=0.01, abs_tol=1e-4)
