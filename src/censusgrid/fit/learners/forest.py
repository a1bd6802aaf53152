"""`dasymetric_rf`: a random forest, as WorldPop uses."""

from censusgrid.core.arrays import Floats
from censusgrid.fit.forests import grow
from censusgrid.fit.learners.fitting import fit_learners
from censusgrid.fit.learners.zones import split_size
from censusgrid.fit.task import Fit, Task
from censusgrid.fit.trees import BaggedTrees


def fit(task: Task) -> Fit:
    return fit_learners(task, {"dasymetric_rf": learn})


def learn(task: Task, rows: Floats, target: Floats) -> BaggedTrees:
    size = split_size(task, rows.shape[1])
    forest = grow(rows, target, task.settings.trees, size, task.seed)
    return BaggedTrees(forest.trees, size, forest.r_squared())
