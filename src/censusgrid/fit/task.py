"""What a method is given, and what it must return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from censusgrid.census.pieces import Land
from censusgrid.census.zones import Knowledge
from censusgrid.core.arrays import Arrays
from censusgrid.core.store import Windowed
from censusgrid.covariates.stack import Stack
from censusgrid.fit.findings import Diagnosis, Findings

if TYPE_CHECKING:
    from censusgrid.config.training_grid import TrainingGrid


@dataclass(frozen=True)
class Evidence:
    """One year, as far as a method may see it."""

    land: Land
    covariates: Stack
    knowledge: Knowledge
    summaries: Windowed
    """For stepwise methods: covariates per unit and per coarse piece."""
    coarser: Windowed
    """For stepwise methods after their first step: the counts of the step before."""


class Model(Protocol):
    def predict(self, evidence: Evidence, window: int) -> Arrays:
        """`density` per piece; after a first step also `residual` per coarser cell."""


@dataclass(frozen=True)
class Task:
    years: Mapping[int, Evidence]
    resolution: int
    settings: Any
    """The section of the config that the registry names, or a scikit-learn regressor."""
    seed: int = 0
    threads: int = 1
    previous: Findings | None = None
    training_grid: "TrainingGrid | None" = None


@dataclass(frozen=True)
class Fit:
    models: dict[int, Model]
    findings: Findings


def year_by_year(task: Task, fit_year: Callable[[Task, int], tuple[Model, Diagnosis]]) -> Fit:
    """For a method that learns each year by itself."""
    fits = {year: fit_year(task, year) for year in task.years}
    findings = Findings(task.resolution, [diagnosis for _, diagnosis in fits.values()])
    return Fit({year: model for year, (model, _) in fits.items()}, findings)
