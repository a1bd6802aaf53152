"""What the four regressions share: their rows, their test and their diagnosis."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.config.regressions import Regressions
from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.scores import r_squared
from censusgrid.fit.findings import Diagnosis, Importance
from censusgrid.fit.regressions.bandwidth import best_bandwidth
from censusgrid.fit.regressions.local import Observations
from censusgrid.fit.regressions.model import CoefficientField, RegressionModel
from censusgrid.fit.stepwise.model import Columns
from censusgrid.fit.stepwise.summaries import stored_bandwidths, varying_columns
from censusgrid.fit.stepwise.training import zone_rows
from censusgrid.fit.task import Evidence, Fit, Model, Task, year_by_year

_TEST_SHARE = 0.3

LocalFit = Callable[[Observations, float, Regressions], Floats]
"""The coefficients of each zone, given the bandwidth."""


@dataclass(frozen=True)
class Rows:
    """Zones with habitable land."""

    centres: Floats
    layers: Floats
    density: Floats

    def __len__(self) -> int:
        return len(self.density)

    def take(self, zones: Ints) -> Self:
        return type(self)(self.centres[zones], self.layers[zones], self.density[zones])

    def observations(self, threads: int = 1) -> Observations:
        return Observations.of(self.centres, self.layers, self.density, threads)

    def split(self, seed: int) -> tuple[Self, Self]:
        """At random, for training and for the test."""
        order = np.random.default_rng(seed).permutation(len(self))
        test, train = np.split(order, [int(_TEST_SHARE * len(self))])
        return self.take(train), self.take(test)


@dataclass(frozen=True)
class Regression:
    local: LocalFit | None = None
    """Without one, the coefficients are the same everywhere."""
    non_negative: bool = False

    def fit(self, task: Task) -> Fit:
        return year_by_year(task, self._fit_year)

    def bandwidth(self, rows: Rows, task: Task) -> float:
        if self.local is None:
            return math.nan
        return task.settings.bandwidth or best_bandwidth(rows.observations(task.threads), task.seed)

    def field(self, rows: Rows, bandwidth: float, task: Task) -> CoefficientField:
        observed = rows.observations(task.threads)
        if self.local is None:
            return CoefficientField(rows.centres[:1], observed.ordinary(), 1)
        coefficients = self.local(observed, bandwidth, task.settings)
        return CoefficientField(rows.centres, coefficients, task.settings.neighbours)

    def _fit_year(self, task: Task, year: int) -> tuple[Model, Diagnosis]:
        columns, floors, rows = training_rows(task.years[year])
        if not len(rows):
            uniform = CoefficientField(np.zeros((1, 2)), np.ones((1, 1)), 1)
            return RegressionModel([], floors[:0], uniform), Diagnosis.unlearned(year)
        bandwidth = self.bandwidth(rows, task)
        field = self.field(rows, bandwidth, task)

        train, test = rows.split(task.seed)
        trial = self.field(train, bandwidth, task)
        train_r2, test_r2 = (
            r_squared(trial.density(each.centres, each.layers), each.density)
            for each in (train, test)
        )
        effect = abs(field.coefficients[:, 1:]).mean(axis=0) * rows.layers.std(axis=0)
        percent = (100 * ratio(effect, effect.sum())).tolist()
        importances = [
            Importance(column.layer, share, share > 0)
            for column, share in zip(columns.chosen, percent, strict=True)
            if effect.any()
        ]
        settings = {"bandwidth": round(bandwidth, 0)} if self.local else {}
        return (
            RegressionModel(list(columns.chosen), floors, field, self.non_negative),
            Diagnosis([year], len(rows), train_r2, test_r2, settings, importances),
        )


def training_rows(evidence: Evidence) -> tuple[Columns, Floats, Rows]:
    """The layers that vary, their floors, and the zones' means above those."""
    stored = stored_bandwidths(evidence.summaries)
    columns = Columns(varying_columns([evidence.covariates], stored[:1]), stored)
    layers, density = zone_rows(evidence, columns)
    floors = layers.min(axis=0, initial=0)
    rows = Rows(evidence.knowledge.zone_centres(evidence.land.unit_area), layers - floors, density)
    return columns, floors, rows.take(np.flatnonzero(np.isfinite(density)))
