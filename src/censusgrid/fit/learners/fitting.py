"""Fit one learner, or a stack of several, to each year's zones."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from censusgrid.core.arrays import Floats
from censusgrid.core.scores import r_squared
from censusgrid.fit.findings import RANKING_ROWS, Diagnosis, Importance
from censusgrid.fit.learners.crossing import Crossed, score
from censusgrid.fit.learners.model import LogModel, mean_density
from censusgrid.fit.learners.stacking import stacked
from censusgrid.fit.learners.zones import training_zones
from censusgrid.fit.stepwise.model import Regression
from censusgrid.fit.task import Fit, Task, year_by_year
from censusgrid.fit.trees import BaggedTrees

Learn = Callable[[Task, Floats, Floats], Regression]


def fit_learners(task: Task, learners: Mapping[str, Learn]) -> Fit:
    return year_by_year(task, partial(_fit_year, learners=learners))


def _fit_year(task: Task, year: int, learners: Mapping[str, Learn]) -> tuple[LogModel, Diagnosis]:
    columns, rows, target = training_zones(task.years[year], task)
    if not columns:
        return mean_density(task.years[year]), Diagnosis.unlearned(year)

    crossed = {
        name: Crossed.of(partial(learn, task), rows, target, task)
        for name, learn in learners.items()
    }
    coefficients = [math.nan]
    if len(crossed) > 1:
        negative = task.settings.negative_weights
        crossed["stack"], plane = stacked(list(crossed.values()), rows, target, negative)
        coefficients = [*plane.slopes.tolist(), plane.intercept]
    scores = [
        score(name, each.out_of_fold(rows), target, coefficient)
        for (name, each), coefficient in zip(crossed.items(), coefficients, strict=True)
    ]

    *_, final = crossed.values()
    importances = [
        Importance(column.layer, float(percent), True)
        for column, percent in zip(columns, final.importance(rows, target, task.seed), strict=True)
    ]
    diagnosis = Diagnosis(
        [year],
        len(rows),
        r_squared(final.whole.predict(rows), target),
        scores[-1].r2,
        {"bandwidth": widest} if (widest := max(each.bandwidth for each in columns)) else {},
        importances,
        ranked_on=(rows[:RANKING_ROWS], target[:RANKING_ROWS]),
        learners=scores,
    )
    for each in crossed.values():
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
