"""`weighted`: the density is a weight that the user states."""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Arrays
from censusgrid.errors import InputError
from censusgrid.methods.findings import Findings
from censusgrid.methods.task import Evidence, Fit, Model, Task


@dataclass(frozen=True)
class WeightedLayers:
    weights: dict[str, float]

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        layers = evidence.covariates.read(pieces.frame, list(self.weights))
        values = layers.reshape(len(layers), -1).take(pieces.cell, axis=1)
        return {"density": (np.array(list(self.weights.values())) @ values).clip(0)}


def fit(task: Task) -> Fit:
    models: dict[int, Model] = {}
    for year, evidence in task.years.items():
        layers = evidence.covariates.layers
        try:
            weights = task.settings.weights(layers)
        except ValueError as error:
            raise InputError(str(error)) from None
        if not any(weight * layers[name].maximum > 0 for name, weight in weights.items()):
            raise InputError(f"weighted: '{task.settings.by}' gives no cell a weight above 0.")
        models[year] = WeightedLayers(weights)
    return Fit(models, Findings(task.resolution, []))
