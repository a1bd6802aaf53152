"""`stack`: several learners, combined by linear regression."""

from censusgrid.fit.learners import boosted, committees, forest
from censusgrid.fit.learners.fitting import Learn, fit_learners
from censusgrid.fit.task import Fit, Task

_LEARNERS: dict[str, Learn] = {
    "dasymetric_rf": forest.learn,
    "cubist": committees.learn,
    "xgboost": boosted.learn,
}


def fit(task: Task) -> Fit:
    chosen = {name: learn for name, learn in _LEARNERS.items() if name in task.settings.stack}
    return fit_learners(task, chosen)
