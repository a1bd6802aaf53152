"""Score grids on the census: on counts that the method saw, and on counts hidden from it."""

from collections.abc import Sequence

import numpy as np

from censusgrid.census.pieces import Partition
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Bools, Floats, ratio, sum_by
from censusgrid.core.scores import Errors, Score
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import in_order
from censusgrid.validation.folds import Folds


def zonal_sums(
    partition: Partition, zones: Zones, counts: Windowed, threads: int = 1
) -> dict[int, Floats]:
    """Per resolution, the zones' sums as a user would get them: cells split by area."""
    sizes = partition.grid.resolutions

    def of_window(window: int) -> Arrays:
        people, arrays = counts[window]["count"], dict[str, Floats]()
        for size in reversed(sizes):
            pieces = partition.pieces(window, size)
            density = ratio(pieces.per_cell(people), pieces.per_cell(pieces.area))
            arrays |= subtotals(str(size), pieces.unit, density[pieces.cell] * pieces.area)
            if size != sizes[0]:
                people = sum_by(pieces.parent, people)
        return arrays

    parts = list(in_order(of_window, partition.grid.windows, threads))
    return {size: zones.sums(gather(parts, str(size), len(zones.of_unit))) for size in sizes}


def score_in_sample(
    method: str, year: int, partition: Partition, zones: Zones, counts: Windowed, threads: int = 1
) -> list[Score]:
    estimates = zonal_sums(partition, zones, counts, threads)
    return [
        Score(method, year, size, "in_sample", "census", *_scored(partition, zones, estimate, None))
        for size, estimate in estimates.items()
    ]


def score_held_out(
    method: str,
    year: int,
    partition: Partition,
    folds: Folds,
    counts: Sequence[Windowed],
    threads: int = 1,
) -> list[Score]:
    """`counts` has one entry per fold. No rows where nothing could be hidden."""
    zones, hidden = folds.known_counts.training, folds.fold >= 0
    if not hidden.any():
        return []
    by_fold = [zonal_sums(partition, zones, each, threads) for each in counts]
    scores = []
    for size in partition.grid.resolutions:
        estimate = np.array([sums[size] for sums in by_fold])[folds.fold, np.arange(len(zones))]
        figures = _scored(partition, zones, estimate, hidden)
        kept = np.where(hidden, estimate, np.nan)
        scores.append(Score(method, year, size, "held_out", "census", *figures, estimates=kept))
    return scores


def _scored(
    partition: Partition, zones: Zones, estimate: Floats, among: Bools | None
) -> tuple[float, dict[str, float]]:
    chosen = slice(None) if among is None else among
    area = float(np.median(zones.sums(partition.unit_area)[chosen]))
    return area, Errors().add(estimate[chosen], zones.count[chosen]).measures()
