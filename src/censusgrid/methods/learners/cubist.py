"""`cubist`: committees of rules, each rule with a linear model."""

import re

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.methods.learners.fitting import fit_learners
from censusgrid.methods.learners.rules import Rules
from censusgrid.methods.task import Fit, Task

_FIELD = re.compile(r'(\w+)="([^"]*)"')


def fit(task: Task) -> Fit:
    return fit_learners(task, {"cubist": learn})


def learn(task: Task, rows: Floats, target: Floats) -> Rules:
    # An extra, which a stack of the other learners does without.
    from cubist import Cubist

    # Cubist drops the slopes of very large and very small numbers. Powers of two scale exactly.
    scales = np.ldexp(1.0, -np.frexp(rows.std(axis=0, dtype=np.float64))[1])
    model = Cubist(n_committees=task.settings.committees, random_state=task.seed)
    return read_rules(model.fit(rows * scales, target).model_, scales)


def read_rules(text: str, scales: Floats) -> Rules:
    """From Cubist's model file, for columns that it was given multiplied by `scales`."""
    header = dict(_FIELD.findall(text.partition("\natt=")[0]))
    committees = [each.split("\nconds=")[1:] for each in text.split("\nrules=")[1:]]
    rules = [rule for committee in committees for rule in committee]
    shape = len(rules), len(scales)
    above, up_to, slopes = np.full(shape, -np.inf), np.full(shape, np.inf), np.zeros(shape)
    intercepts, seen = np.empty(len(rules)), np.empty((len(rules), 2))
    for at, rule in enumerate(rules):
        summary, *conditions, equation = map(_FIELD.findall, rule.strip().splitlines())
        seen[at] = [float(dict(summary)[key]) for key in ("loval", "hival")]
        for condition in map(dict, conditions):
            bounds = {">": above, "<=": up_to}[condition["result"]]
            bounds[at, _column(condition["att"])] = np.float32(condition["cut"])
        intercept, *terms = (value for _, value in equation)
        intercepts[at] = float(intercept)
        slopes[at, list(map(_column, terms[::2]))] = list(map(float, terms[1::2]))
    return Rules(
        np.cumsum([0, *map(len, committees)]),
        above / scales,
        up_to / scales,
        intercepts,
        slopes * scales,
        _limits(seen, float(header["extrap"])),
        float(header["globalmean"]),
    )


def _column(name: str) -> int:
    return int(name.removeprefix("var"))


def _limits(seen: Floats, extrapolation: float) -> Floats:
    """A rule reaches a little beyond the values that it has seen, but not across zero."""
    limits = seen + extrapolation * np.diff(seen) * [-1, 1]
    return np.where((limits * [1, -1] < 0) & (seen * [1, -1] >= 0), 0, limits)
