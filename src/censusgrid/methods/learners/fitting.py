"""Fit a learner of log density, or a stack of several, to the mean covariates of zones."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.linear_model import LinearRegression

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.scores import Errors, r_squared
from censusgrid.core.threads import in_order
from censusgrid.methods.findings import (
    RANKING_ROWS,
    Diagnosis,
    Importance,
    LearnerScore,
    percentages,
    rise_in_loss,
)
from censusgrid.methods.forests import grow
from censusgrid.methods.learners.model import LogModel, Stacked, log_limits, mean_density
from censusgrid.methods.stepwise.model import (
    Column,
    Columns,
    Plane,
    Regression,
    at_bandwidth,
    shuffled_sample,
    stored_bandwidths,
    varying_columns,
    zone_rows,
)
from censusgrid.methods.task import Evidence, Fit, Task, fit_years
from censusgrid.methods.trees import BaggedTrees

Learn = Callable[[Task, Floats, Floats], Regression]
# A fold must leave two zones to learn from.
_MIN_ZONES = 3
_SHUFFLED_ROWS = 1000
# Below this, a relative error of logarithms says more about the unit than about the learner.
_MIN_LOG_DENSITY = 1


def fit_forest(task: Task) -> Fit:
    return fit_learners(task, {"dasymetric_rf": learn_forest})


def learn_forest(task: Task, rows: Floats, target: Floats) -> BaggedTrees:
    size = split_size(task, rows.shape[1])
    forest = grow(rows, target, task.settings.trees, size, task.seed)
    return BaggedTrees(forest.trees, size, forest.r_squared())


def fit_learners(task: Task, learners: Mapping[str, Learn]) -> Fit:
    return fit_years(task, partial(_fit, learners=learners), task.settings.pool_years)


def _fit(task: Task, years: list[int], learners: Mapping[str, Learn]) -> tuple[LogModel, Diagnosis]:
    evidence = [task.years[year] for year in years]
    columns, rows, target = training_zones(evidence, task)
    if not columns:
        return mean_density(evidence), Diagnosis.unlearned(*years)

    fitted = {
        name: CrossValidated.of(partial(learn, task), rows, target, task)
        for name, learn in learners.items()
    }
    coefficients = [math.nan]
    if len(fitted) > 1:
        negative = task.settings.negative_weights
        fitted["stack"], plane = stacked(list(fitted.values()), rows, target, negative)
        coefficients = [*plane.slopes.tolist(), plane.intercept]
    scores = [
        score(name, each.out_of_fold(rows), target, coefficient)
        for (name, each), coefficient in zip(fitted.items(), coefficients, strict=True)
    ]

    *_, final = fitted.values()
    importances = [
        Importance(column.layer, float(percent), True)
        for column, percent in zip(columns, final.importance(rows, target, task.seed), strict=True)
    ]
    diagnosis = Diagnosis(
        years,
        len(rows),
        r_squared(final.whole.predict(rows), target),
        scores[-1].r2,
        {"bandwidth": widest} if (widest := max(each.bandwidth for each in columns)) else {},
        importances,
        ranked_on=(rows[:RANKING_ROWS], target[:RANKING_ROWS]),
        learners=scores,
    )
    for each in fitted.values():
        diagnosis = _with_own_findings(diagnosis, each.whole)
    return LogModel(columns, final.whole), diagnosis


def _with_own_findings(diagnosis: Diagnosis, regression: Regression) -> Diagnosis:
    """What only one kind of learner can tell."""
    if isinstance(regression, BaggedTrees):
        size = {"trees": len(regression.trees.roots), "split_size": regression.split_size}
        return replace(diagnosis, oob_r2=regression.oob_r2, settings=diagnosis.settings | size)
    # Asked by name, so that the other learners need not import XGBoost.
    if gain := getattr(regression, "gain", None):
        return diagnosis.with_gain(gain())
    return diagnosis


def training_zones(years: Sequence[Evidence], task: Task) -> tuple[list[Column], Floats, Floats]:
    """Columns, rows in random order, and their target. No columns if there is nothing to learn."""
    bandwidths = stored_bandwidths(years[0].summaries)
    columns = varying_columns([each.covariates for each in years], bandwidths)
    rows, density = shuffled_sample(*_means_over_years(years, Columns(columns, bandwidths)), task)
    if not columns or len(density) < _MIN_ZONES or not density.any():
        return [], rows[:0, :0], density[:0]
    target = log_density(density)

    def error(offered: list[int]) -> float:
        size = split_size(task, len(offered))
        trees = task.settings.trees
        return grow(rows[:, offered], target, trees, size, task.seed, task.threads).error()

    choices = [at_bandwidth(columns, bandwidth) for bandwidth in bandwidths]
    chosen = min(choices, key=error) if len(choices) > 1 else choices[0]
    return [columns[at] for at in chosen], rows[:, chosen], target


def _means_over_years(years: Sequence[Evidence], columns: Columns) -> tuple[Floats, Floats]:
    """One row per place. A row per year would give a left-out zone away, and defeat pruning.

    Borders move, so a zone's place is the nearest zone of the year that has the most.
    """
    parts = [zone_rows(each, columns) for each in years]
    if len(parts) == 1:
        return parts[0]
    rows, density = map(np.concatenate, zip(*parts, strict=True))
    centres = [each.known_counts.zone_centres(each.partition.unit_area) for each in years]
    known = np.isfinite(density)
    place = KDTree(max(centres, key=len)).query(np.concatenate(centres)[known])[1]
    seen = np.bincount(place)
    means = ratio(sum_by(place, rows[known]), seen[:, None]).astype(np.float32)
    return means, ratio(sum_by(place, density[known]), seen, otherwise=np.nan)


def log_density(density: Floats) -> Floats:
    """An empty zone counts as half as dense as the thinnest other, whatever is being counted."""
    return np.log(density.clip(density[density > 0].min() / 2))


def split_size(task: Task, columns: int) -> int:
    return max(round(task.settings.split_share * columns), 1)


@dataclass(frozen=True)
class CrossValidated:
    """One learner fitted to all rows, and once more without each fold."""

    whole: Regression
    by_fold: Sequence[Regression]
    fold: Ints

    @classmethod
    def of(
        cls, learn: Callable[[Floats, Floats], Regression], rows: Floats, target: Floats, task: Task
    ) -> Self:
        """`rows` are in random order."""
        folds = min(task.settings.folds, len(rows))
        fold = np.arange(len(rows)) % folds
        *by_fold, whole = in_order(
            lambda out: learn(rows[fold != out], target[fold != out]),
            range(folds + 1),
            task.threads,
        )
        return cls(whole, by_fold, fold)

    def out_of_fold(self, rows: Floats) -> Floats:
        """For the training rows or the first of them, each by the fit that it was left out of."""
        estimates = np.empty(len(rows))
        for out, regression in enumerate(self.by_fold):
            if (unseen := self.fold[: len(rows)] == out).any():
                estimates[unseen] = regression.predict(rows[unseen])
        return estimates

    def importance(self, rows: Floats, target: Floats, seed: int) -> Floats:
        """Per column: the rise in out-of-fold error when it is shuffled, in % of all such."""
        rows, target = rows[:_SHUFFLED_ROWS], target[:_SHUFFLED_ROWS]
        # Few zones are shuffled several times over.
        repeats = min(_SHUFFLED_ROWS // len(rows), 20)
        repeated = CrossValidated(
            self.whole, self.by_fold, np.tile(self.fold[: len(rows)], repeats)
        )
        rows, target = np.tile(rows, (repeats, 1)), np.tile(target, repeats)
        shuffled = np.random.default_rng(seed).permutation(rows)

        def error(variant: Floats) -> float:
            return float(np.mean((repeated.out_of_fold(variant) - target) ** 2))

        return percentages(rise_in_loss(error, rows, shuffled))


def score(learner: str, estimate: Floats, target: Floats, coefficient: float) -> LearnerScore:
    measures, telling = Errors().add(estimate, target).measures(), target >= _MIN_LOG_DENSITY
    relative = abs(estimate - target)[telling] / target[telling]
    pct_mre = 100 * float(relative.mean()) if len(relative) else math.nan
    return LearnerScore(learner, pct_mre, measures["rmse"], measures["r2"], coefficient)


def stacked(
    learners: Sequence[CrossValidated], rows: Floats, target: Floats, negative_weights: bool
) -> tuple[CrossValidated, Plane]:
    """The weights that score a fold are found without it too."""
    estimates = np.column_stack([each.out_of_fold(rows) for each in learners])
    fold = learners[0].fold

    def combine(regressions: Sequence[Regression], out: int | None) -> Stacked:
        shown = target[fold != out]
        found = LinearRegression(positive=not negative_weights).fit(estimates[fold != out], shown)
        return Stacked(regressions, Plane(float(found.intercept_), found.coef_), log_limits(shown))

    whole = combine([each.whole for each in learners], None)
    by_fold = zip(*(each.by_fold for each in learners), strict=True)
    stacks = [combine(each, out) for out, each in enumerate(by_fold)]
    return CrossValidated(whole, stacks, fold), whole.plane
