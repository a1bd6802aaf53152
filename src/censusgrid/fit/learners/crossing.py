"""Cross-validation: what a learner makes of the zones that it was not shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.scores import Errors
from censusgrid.core.threads import in_order
from censusgrid.fit.findings import LearnerScore
from censusgrid.fit.importance import percentages, rise_in_loss
from censusgrid.fit.stepwise.model import Regression
from censusgrid.fit.task import Task

_SHUFFLED_ROWS = 1000
# Below this, a relative error of logarithms says more about the unit than about the learner.
_MIN_LOG_DENSITY = 1


@dataclass(frozen=True)
class Crossed:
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
        repeated = Crossed(self.whole, self.by_fold, np.tile(self.fold[: len(rows)], repeats))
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
