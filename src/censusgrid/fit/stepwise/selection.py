"""Choose a step's bandwidth, covariates and forest size by out-of-bag error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from censusgrid.config.methods import Stepwise
from censusgrid.core.arrays import Floats
from censusgrid.fit.findings import RANKING_ROWS, Importance
from censusgrid.fit.forests import Forest, grow
from censusgrid.fit.stepwise.summaries import Column, at_bandwidth

_MIN_KEPT = 3
T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    kept: list[int]
    importances: list[Importance]
    bandwidth: float
    ranked_on: tuple[Floats, Floats] | None = None


@dataclass(frozen=True)
class Selector:
    settings: Stepwise
    step: int
    seed: int
    threads: int

    def covariates(
        self, rows: Floats, density: Floats, columns: Sequence[Column], bandwidths: Sequence[float]
    ) -> Selection:
        """`rows` are in random order."""
        if not columns:
            return Selection([], [], bandwidths[0])
        rows, density = rows[:RANKING_ROWS], density[:RANKING_ROWS]

        def ranking(bandwidth: float) -> tuple[float, list[int], Forest]:
            offered = at_bandwidth(columns, bandwidth)
            size = _default_split_size(len(offered))
            forest = grow(
                rows[:, offered], density, self.settings.trees, size, self.seed, self.threads
            )
            return bandwidth, offered, forest

        bandwidth, offered, forest = min(map(ranking, bandwidths), key=lambda each: each[2].error())
        percent = forest.importance(self.seed, self.threads)
        number = max(int((percent > self.settings.min_importance).sum()), _MIN_KEPT)
        if self.settings.keep:
            number = self._at_step(self.settings.keep)
        kept = sorted(offered[at] for at in np.argsort(-percent, kind="stable")[:number])
        importances = [
            Importance(columns[at].layer, float(share), at in kept)
            for at, share in zip(offered, percent, strict=True)
        ]
        return Selection(kept, importances, bandwidth, (forest.rows, density))

    def forest_size(self, rows: Floats, density: Floats) -> tuple[int, int]:
        """The number of trees and of covariates per split."""
        search, available = self.settings.search, rows.shape[1]
        fixed = self.settings.split_size
        sizes = search.split_size or [
            self._at_step(fixed) if fixed else _default_split_size(available)
        ]
        sizes = sorted({min(size, available) for size in sizes})
        counts = sorted(search.trees or [self.settings.trees])
        if len(sizes) == len(counts) == 1:
            return counts[0], sizes[0]
        errors: dict[tuple[int, int], float] = {}
        for size in sizes:
            # A smaller forest is the start of the largest.
            forest = grow(rows, density, counts[-1], size, self.seed, self.threads)
            errors |= {(count, size): forest.error(trees=count) for count in counts}
        return min(errors, key=errors.__getitem__)

    def _at_step(self, values: list[T]) -> T:
        return values[min(self.step, len(values) - 1)]


def _default_split_size(covariates: int) -> int:
    return max(round(covariates / 3), 1)
