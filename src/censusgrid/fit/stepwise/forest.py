"""`rf` and `rfrk`: a random forest at each step."""

from censusgrid.core.arrays import Floats
from censusgrid.fit.forests import grow
from censusgrid.fit.stepwise.model import Regression
from censusgrid.fit.stepwise.selection import Selector
from censusgrid.fit.stepwise.step import Learn, fit_step
from censusgrid.fit.task import Fit, Task


def fit(task: Task) -> Fit:
    return fit_step(task, _learner)


def _learner(selector: Selector, rows: Floats, density: Floats) -> tuple[Learn, dict[str, float]]:
    trees, split_size = selector.forest_size(rows, density)

    def learn(rows: Floats, density: Floats) -> Regression:
        return grow(rows, density, trees, split_size, selector.seed, selector.threads).trees

    return learn, {"trees": trees, "split_size": split_size}
