"""Any scikit-learn regressor as a method. It comes as the task's settings."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from censusgrid.config.methods import Learners
from censusgrid.core.arrays import Floats, once_per_run
from censusgrid.core.scores import r_squared
from censusgrid.errors import InputError, listing
from censusgrid.methods.findings import Diagnosis, Importance, percentages, rise_in_loss
from censusgrid.methods.learners.fitting import training_zones
from censusgrid.methods.learners.model import LogModel, log_limits, mean_density
from censusgrid.methods.task import Fit, Task, fit_years


@dataclass(frozen=True)
class BoundedRegressor:
    """Cells vary far more than the means of zones, and the estimate is an exponent.

    So a regressor that extrapolates is held to what it has seen, as trees are by nature.
    """

    regressor: Any
    zones: pd.DataFrame
    """The `min`, `mean` and `max` of each layer."""
    target: Floats

    def inputs(self, rows: Floats) -> pd.DataFrame:
        least, mean, most = self.zones.to_numpy()
        known = np.where(np.isnan(rows), mean, rows)
        return pd.DataFrame(known.clip(least, most), columns=self.zones.columns)

    def predict(self, rows: Floats) -> Floats:
        if not len(rows):
            return np.empty(0)
        found = once_per_run(lambda each: self.regressor.predict(self.inputs(each.T)), rows.T)
        found = np.where(np.isnan(found), self.target.mean(), found)
        return found.ravel().clip(*log_limits(self.target))


def fit(task: Task) -> Fit:
    return fit_years(task, _fit, pooled=True)


def _fit(task: Task, years: list[int]) -> tuple[LogModel, Diagnosis]:
    evidence = [task.years[year] for year in years]
    columns, rows, target = training_zones(evidence, replace(task, settings=Learners()))
    if not columns:
        return mean_density(evidence), Diagnosis.unlearned(*years)
    layers = [column.layer for column in columns]
    try:
        model = learn(task.settings, pd.DataFrame(rows, columns=layers), target, task.seed)
        fitted = model.predict(rows)
    except ValueError as error:
        raise InputError(
            f"`method`: {type(task.settings).__name__} cannot learn the log density of "
            f"{len(rows):,} zones from {listing(layers)}. Change its parameters, or choose "
            f"another regressor. It says: {error}"
        ) from error
    changes = rise_in_loss(lambda each: abs(model.predict(each) - fitted).mean(), rows)
    importances = [
        Importance(layer, percent, True)
        for layer, percent in zip(layers, percentages(changes).tolist(), strict=True)
    ]
    diagnosis = Diagnosis(years, len(rows), r_squared(fitted, target), math.nan, {}, importances)
    return LogModel(columns, model), diagnosis


def learn(estimator: Any, zones: pd.DataFrame, target: Floats, seed: int) -> BoundedRegressor:
    """Fit a copy. Layers are standardised, unless a pipeline says how to prepare them."""
    regressor = clone(estimator)
    parameters = regressor.get_params()
    unset = [key for key, value in parameters.items() if value is None]
    regressor.set_params(**{key: seed for key in unset if key.split("__")[-1] == "random_state"})
    if not any(isinstance(part, Pipeline) for part in [regressor, *parameters.values()]):
        regressor = make_pipeline(StandardScaler().set_output(transform="pandas"), regressor)
    seen = zones.astype(float).agg(["min", "mean", "max"]).fillna(0)
    model = BoundedRegressor(regressor, seen, target)
    regressor.fit(model.inputs(zones.to_numpy()), target)
    return model
