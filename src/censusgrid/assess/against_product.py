"""Score another product beside the study's methods, with the same totals and on the same units."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from censusgrid.assess.against_census import zonal_sums
from censusgrid.assess.against_reference import GridFiles, score_on_reference
from censusgrid.assess.folds import Folds
from censusgrid.assess.product import Counts, Product
from censusgrid.assess.score import Score
from censusgrid.census.zones import Zones
from censusgrid.config.assessment import Reference
from censusgrid.core import geotiff
from censusgrid.core.arrays import Floats, ratio, sum_by
from censusgrid.core.scores import Errors
from censusgrid.core.threads import Lazy

_PRODUCT = "(product)"


@dataclass(frozen=True)
class Contest:
    ours: Score
    theirs: dict[str, float]
    """The product's measures on the same units."""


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
) -> list[Contest]:
    """The product is rescaled to the zones that the grids have `kept`."""
    if not references:
        return []
    contests = []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        rivals = {**grids, _PRODUCT: _written(product.rescaled(kept), Path(folder), threads)}
        for name, spec in references.items():
            scores = score_on_reference(name, spec, year, product.land, rivals)
            theirs = {each.resolution: each.measures for each in scores if each.method == _PRODUCT}
            contests += [
                Contest(each, theirs[each.resolution])
                for each in scores
                if each.method != _PRODUCT
                and each.measures["n"]
                and (spec.kind == "units" or each.resolution in product.sizes)
            ]
    return contests


def _written(counts: Counts, folder: Path, threads: int) -> dict[int, Path]:
    grid = counts.product.land.grid
    paths = {size: folder / f"{size}m.tif" for size in grid.resolutions}
    with geotiff.bounded_cache(), ExitStack() as stack:
        rasters = {
            size: stack.enter_context(geotiff.create(path, grid.extent(size), 1, grid.window_cells))
            for size, path in paths.items()
        }
        for window, cells in Lazy(counts.cells, grid.windows).stream(threads):
            for size, raster in rasters.items():
                geotiff.write_frame(raster, grid.frame(window, size), cells[size][None])
    return paths
