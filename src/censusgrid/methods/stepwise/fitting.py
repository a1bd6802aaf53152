"""`rfrk`, `rf`, `mlrk` and `mlr`: at each step, rank the covariates, keep the best, and fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from censusgrid.config.methods import Stepwise
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.scores import r_squared
from censusgrid.methods.findings import RANKING_ROWS, Diagnosis, Importance
from censusgrid.methods.forests import Forest, grow
from censusgrid.methods.stepwise.model import (
    Column,
    Columns,
    Plane,
    Regression,
    StepModel,
    at_bandwidth,
    cell_rows,
    shuffled_sample,
    varying_columns,
    zone_rows,
)
from censusgrid.methods.task import Fit, Task, fit_years

Learn = Callable[[Floats, Floats], Regression]
Tune = Callable[["Selector", Floats, Floats], tuple[Learn, dict[str, float]]]
"""Settles a regression's settings on the rows, and returns it with them."""
_MIN_KEPT = 3
T = TypeVar("T")


def fit_forest(task: Task) -> Fit:
    return fit_step(task, _tuned_forest)


def fit_linear(task: Task) -> Fit:
    return fit_step(task, lambda *_: (least_squares, {}))


def fit_step(task: Task, tune: Tune) -> Fit:
    pooled = task.previous is None and task.settings.pool_years
    fitted = fit_years(task, partial(_fit, tune=tune), pooled)
    for year, model in fitted.models.items():
        if task.previous is None and isinstance(model, StepModel):
            rows, density = zone_rows(task.years[year], model.columns)
            fitted.findings.zone_residuals[year] = density - model.regression.predict(rows)
    return fitted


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


def _fit(task: Task, years: list[int], tune: Tune) -> tuple[StepModel, Diagnosis]:
    evidence, stored = [task.years[year] for year in years], task.settings.bandwidths()
    previous = task.previous
    bandwidths = [previous.of_year(years[0]).settings["bandwidth"]] if previous else stored
    columns = Columns(varying_columns([each.covariates for each in evidence], bandwidths), stored)

    parts = [
        cell_rows(each, columns, task) if previous else zone_rows(each, columns)
        for each in evidence
    ]
    rows, density = (np.concatenate(part) for part in zip(*parts, strict=True))
    rows, density = shuffled_sample(rows, density, task)

    step = evidence[0].partition.grid.resolutions.index(task.resolution)
    selector = Selector(task.settings, step, task.seed, task.threads)
    selection = selector.covariates(
        rows, density, columns.chosen if len(rows) > 1 else [], bandwidths
    )
    rows = rows[:, selection.kept]
    learn, settings = tune(selector, rows, density) if selection.kept else (_mean, {})

    held_back = min(int(task.settings.test_share * len(rows)), max(len(rows) - 1, 0))
    test, train = slice(held_back), slice(held_back, None)
    trial = learn(rows[train], density[train])
    train_r2, test_r2 = (
        r_squared(trial.predict(rows[each]), density[each]) for each in (train, test)
    )
    kept = Columns([columns.chosen[at] for at in selection.kept], stored)
    settings |= {"bandwidth": selection.bandwidth}
    ranking = selection.importances, selection.ranked_on
    return (
        StepModel(task.resolution, kept, learn(rows, density)),
        Diagnosis(years, len(rows), train_r2, test_r2, settings, *ranking),
    )


def _tuned_forest(
    selector: Selector, rows: Floats, density: Floats
) -> tuple[Learn, dict[str, float]]:
    trees, split_size = selector.forest_size(rows, density)

    def learn(rows: Floats, density: Floats) -> Regression:
        return grow(rows, density, trees, split_size, selector.seed, selector.threads).trees

    return learn, {"trees": trees, "split_size": split_size}


def least_squares(rows: Floats, target: Floats) -> Plane:
    rows = rows.astype(np.float64)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    # Class shares add up to 1 within float32's precision, which the cut-off treats as collinear.
    slopes = np.linalg.lstsq(ratio(rows - mean, deviation), target - target.mean(), rcond=1e-5)[0]
    slopes = ratio(slopes, deviation)
    return Plane(float(target.mean() - mean @ slopes), slopes)


def _mean(rows: Floats, density: Floats) -> Regression:
    return Plane(float(density.mean()) if len(density) else 0.0, np.zeros(rows.shape[1]))


def _default_split_size(covariates: int) -> int:
    return max(round(covariates / 3), 1)
