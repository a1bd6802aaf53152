"""Fitted learners of log density."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from censusgrid.allocate import habitable_count
from censusgrid.core.arrays import Arrays, Floats
from censusgrid.methods.stepwise.model import Column, Plane, Regression, finest_values
from censusgrid.methods.task import Evidence

# What is learned from a handful of zones can be wild, and the result is an exponent.
_BEYOND_THE_ZONES = math.log(10)


@dataclass(frozen=True)
class Stacked:
    learners: Sequence[Regression]
    plane: Plane
    limits: tuple[float, float]

    def predict(self, rows: Floats) -> Floats:
        total = np.full(len(rows), self.plane.intercept)
        for learner, weight in zip(self.learners, self.plane.slopes, strict=True):
            if weight:
                total += weight * learner.predict(rows)
        return total.clip(*self.limits)


@dataclass(frozen=True)
class LogModel:
    columns: Sequence[Column]
    regression: Regression

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        rows = finest_values(evidence.covariates, self.columns, evidence.partition.pieces(window))
        return {"density": np.exp(self.regression.predict(rows))}


def mean_density(years: Sequence[Evidence]) -> LogModel:
    """For years with nothing to learn from."""
    count = sum(habitable_count(each.known_counts.training, each.partition) for each in years)
    area = sum(each.partition.unit_habitable.sum() for each in years)
    level = math.log(count / area) if count else -math.inf
    return LogModel([], Plane(level, np.empty(0)))


def log_limits(target: Floats) -> tuple[float, float]:
    return target.min() - _BEYOND_THE_ZONES, target.max() + _BEYOND_THE_ZONES
