"""What a method is given and must return, and how any method's fit and model are run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from censusgrid.allocate import with_unit_trend, with_unit_weights
from censusgrid.census.pieces import Partition
from censusgrid.census.zones import KnownCounts
from censusgrid.config.methods import Method, TrainingGrid, method_for
from censusgrid.core.arrays import Arrays
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy, serial_algebra
from censusgrid.covariates.stack import Stack
from censusgrid.methods.findings import Diagnosis, Findings


@dataclass(frozen=True)
class Evidence:
    """One year, as far as a method may see it."""

    partition: Partition
    covariates: Stack
    known_counts: KnownCounts
    summaries: Windowed
    """For stepwise methods: covariates per unit and per coarse piece."""
    coarser: Windowed
    """For stepwise methods after their first step: the counts of the step before."""


class Model(Protocol):
    def predict(self, evidence: Evidence, window: int) -> Arrays:
        """`density` per piece; after a first step also `residual` per coarser cell.

        A model that kriges its own residuals also gives its density without them, as `unkriged`.
        """


@dataclass(frozen=True)
class Task:
    years: Mapping[int, Evidence]
    resolution: int
    settings: Any
    """The section of the config that the registry names, or a scikit-learn regressor."""
    seed: int = 0
    threads: int = 1
    previous: Findings | None = None
    training_grid: TrainingGrid | None = None


@dataclass(frozen=True)
class Fit:
    models: dict[int, Model]
    findings: Findings


def year_by_year(task: Task, fit_year: Callable[[Task, int], tuple[Model, Diagnosis]]) -> Fit:
    """For a method that learns each year by itself."""
    return fit_years(task, lambda _, years: fit_year(task, *years), pooled=False)


def fit_years(
    task: Task, learn: Callable[[Task, list[int]], tuple[Model, Diagnosis]], pooled: bool
) -> Fit:
    """One model for all years if they are `pooled`, and else one for each."""
    groups = [list(task.years)] if pooled else [[year] for year in task.years]
    fits = [learn(task, years) for years in groups]
    models = {year: model for years, (model, _) in zip(groups, fits, strict=True) for year in years}
    return Fit(models, Findings(task.resolution, [diagnosis for _, diagnosis in fits]))


def fit(method: Method | str, task: Task) -> Fit:
    kind = method_for(method)
    learn = getattr(import_module(str(kind.module)), str(kind.entry).partition(":")[2])
    with serial_algebra():
        return learn(task)


def predict(
    method: Method | str, model: Model, evidence: Evidence, resolution: int, windows: Sequence[int]
) -> Lazy[int, Arrays]:
    residuals = method_for(method).residuals

    def of_window(window: int) -> Arrays:
        arrays = model.predict(evidence, window)
        arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
        pieces = evidence.partition.pieces(window, resolution)
        arrays = with_unit_trend(arrays, pieces)
        return arrays if residuals else with_unit_weights(arrays, pieces)

    return Lazy(of_window, windows)
