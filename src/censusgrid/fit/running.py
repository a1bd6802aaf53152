"""Run any method's fit, and apply its model."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from censusgrid.core.arrays import Arrays
from censusgrid.core.threads import Lazy, serial_algebra
from censusgrid.fit.registry import Method, method_for
from censusgrid.fit.task import Evidence, Fit, Model, Task
from censusgrid.fit.weights import sample_weights, with_unit_trend, with_unit_weights


def fit(method: Method | str, task: Task) -> Fit:
    module = import_module(str(method_for(method).module))
    with serial_algebra():
        return module.fit(task)


def predict(
    method: Method | str, model: Model, evidence: Evidence, resolution: int, windows: Sequence[int]
) -> Lazy[int, Arrays]:
    residuals = method_for(method).residuals

    def of_window(window: int) -> Arrays:
        arrays = model.predict(evidence, window)
        arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
        pieces = evidence.land.pieces(window, resolution)
        arrays = with_unit_trend(arrays, pieces)
        if residuals == "difference":
            return arrays
        if residuals == "ratio":
            return {**arrays, **sample_weights(arrays["density"], pieces, window)}
        return with_unit_weights(arrays, pieces)

    return Lazy(of_window, windows)
