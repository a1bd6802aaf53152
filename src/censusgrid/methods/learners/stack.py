"""`stack`: several learners, combined by linear regression."""

from censusgrid.methods.learners import boosted, cubist, fitting
from censusgrid.methods.learners.fitting import Learn, fit_learners
from censusgrid.methods.task import Fit, Task

_LEARNERS: dict[str, Learn] = {
    "dasymetric_rf": fitting.learn_forest,
    "cubist": cubist.learn,
    "xgboost": boosted.learn,
}


def fit(task: Task) -> Fit:
    chosen = {name: learn for name, learn in _LEARNERS.items() if name in task.settings.stack}
    return fit_learners(task, chosen)
