"""`ols`, `gwr`, `nngwr` and `anngwr`: their rows, their test and their fitted coefficients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.config.methods import Regressions
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio
from censusgrid.core.neighbours import patches
from censusgrid.core.scores import r_squared
from censusgrid.methods.findings import Diagnosis, Importance
from censusgrid.methods.regressions.local import Observations, best_bandwidth
from censusgrid.methods.stepwise.model import (
    Column,
    Columns,
    finest_values,
    stored_bandwidths,
    varying_columns,
    zone_rows,
)
from censusgrid.methods.task import Evidence, Fit, Model, Task, year_by_year

# A little beyond the last neighbour, so that it too has a weight.
_MARGIN = 1.1
_MIN_METRES = 1e-3
_TEST_SHARE = 0.3
LocalFit = Callable[[Observations, float, Regressions], Floats]
"""The coefficients of each zone, given the bandwidth."""


@dataclass(frozen=True)
class CoefficientField:
    centres: Floats
    coefficients: Floats
    """Per centre: the intercept, then a slope per layer."""
    neighbours: int

    def at(self, points: Floats) -> Floats:
        """Inverse distance weighting, faded out so that no step shows where neighbours change."""
        if len(self.centres) == 1:
            return np.repeat(self.coefficients, len(points), axis=0)
        result = np.empty((len(points), self.coefficients.shape[1]))
        last = min(self.neighbours, len(self.centres))
        for patch in patches(points, self.centres, last, lambda distance: _MARGIN * distance):
            squared = patch.squared_distances(points, self.centres)
            squared += _MIN_METRES**2
            weights = np.reciprocal(np.sqrt(squared, out=squared), out=squared)
            weights -= np.sort(weights)[:, -last, None] / _MARGIN
            np.square(np.maximum(weights, 0, out=weights), out=weights)
            sums = weights @ self.coefficients[patch.sources]
            result[patch.targets] = sums / np.einsum("ij->i", weights)[:, None]
        return result

    def density(self, points: Floats, rows: Floats) -> Floats:
        coefficients = self.at(points)
        return coefficients[:, 0] + np.einsum("ij,ij->i", coefficients[:, 1:], rows)


@dataclass(frozen=True)
class RegressionModel:
    columns: list[Column]
    floors: Floats
    """Taken off each layer, so that no zone's mean is negative."""
    field: CoefficientField
    non_negative: bool = False
    """Whether a cell below a floor is raised to it, so that no density is negative either."""

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        rows = finest_values(evidence.covariates, self.columns, pieces) - self.floors
        rows = rows.clip(0) if self.non_negative else rows
        return {"density": self.field.density(np.column_stack(pieces.centres()), rows)}

    def coefficients(self, points: Floats) -> Floats:
        """For the layers as they are, without their floors."""
        coefficients = self.field.at(points)
        coefficients[:, 0] -= coefficients[:, 1:] @ self.floors
        return coefficients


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
class LinearMethod:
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
    rows = Rows(
        evidence.known_counts.zone_centres(evidence.partition.unit_area), layers - floors, density
    )
    return columns, floors, rows.take(np.flatnonzero(np.isfinite(density)))


OLS = LinearMethod()
GWR = LinearMethod(lambda observed, bandwidth, _: observed.weighted(bandwidth))
NNGWR = LinearMethod(lambda observed, bandwidth, _: observed.non_negative(bandwidth), True)
ANNGWR = LinearMethod(
    lambda observed, bandwidth, settings: observed.non_negative(bandwidth, settings.max_shrink),
    non_negative=True,
)
fit_ols, fit_gwr, fit_nngwr, fit_anngwr = OLS.fit, GWR.fit, NNGWR.fit, ANNGWR.fit
