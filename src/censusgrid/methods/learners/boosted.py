"""`xgboost`: gradient-boosted trees."""

from censusgrid.core.arrays import Floats
from censusgrid.methods.boosting import BoostedTrees
from censusgrid.methods.learners.fitting import fit_learners
from censusgrid.methods.task import Fit, Task

# Zones are few: sampling rows and columns curbs overfitting, and exact splits cost little.
_SETTINGS = {"tree_method": "exact", "subsample": 0.7, "colsample_bylevel": 0.5}


def fit(task: Task) -> Fit:
    return fit_learners(task, {"xgboost": learn})


def learn(task: Task, rows: Floats, target: Floats) -> BoostedTrees:
    settings = {"max_depth": task.settings.depth, "eta": task.settings.rate, **_SETTINGS}
    return BoostedTrees.train(rows, target, task.settings.rounds, task.seed, **settings)
