"""Measures of error, accumulated so that no grid has to be in memory at once."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from censusgrid.core.arrays import Floats


@dataclass
class Errors:
    sums: Floats = field(default_factory=lambda: np.zeros(9))

    def add(self, estimate: Floats, truth: Floats) -> "Errors":
        estimate, truth = estimate.astype(np.float64), truth.astype(np.float64)
        error = estimate - truth
        terms = [abs(error), error**2, estimate, truth, estimate**2, truth**2, estimate * truth]
        terms.append(abs(truth))
        self.sums += [len(truth), *(term.sum() for term in terms)]
        return self

    def measures(self) -> dict[str, float]:
        """NaN where a measure is undefined."""
        n = int(self.sums[0])
        means = (self.sums[1:-1] / n).tolist() if n else [math.nan] * 7
        mae, mse, estimate, truth, estimate_squared, truth_squared, product = means
        variance = _variance(truth_squared, truth)
        spreads = math.sqrt(variance * _variance(estimate_squared, estimate))
        return {
            "n": n,
            "mae": mae,
            "rmse": math.sqrt(mse),
            "pct_rmse": _quotient(100 * math.sqrt(mse), truth),
            "r": _quotient(product - estimate * truth, spreads),
            "r2": 1 - _quotient(mse, variance),
            "pct_misplaced": _quotient(50 * mae, truth),
        }

    def measures_of_change(self) -> dict[str, float]:
        """Percentages of a net change mean nothing. A map of no change has an error of 1."""
        share = _quotient(self.sums[1], self.sums[-1])
        return self.measures() | {
            "pct_rmse": math.nan,
            "pct_misplaced": math.nan,
            "change_error": share,
        }


def r_squared(estimate: Floats, truth: Floats) -> float:
    return Errors().add(estimate, truth).measures()["r2"]


def _variance(mean_square: float, mean: float) -> float:
    variance = mean_square - mean**2
    return variance if variance > 1e-12 * mean_square else 0.0


def _quotient(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else math.nan


@dataclass(frozen=True)
class Score:
    method: str
    year: int
    resolution: int
    protocol: Literal["held_out", "reference", "change", "in_sample"]
    against: str
    unit_km2: float
    """The median area of the cells or units that were scored. Smaller ones score worse."""
    measures: dict[str, float]
    since: int | None = field(default=None, kw_only=True)
    """Of a change: the year that it starts from."""
    estimates: Floats | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Of a held-out score: per training zone, and NaN for one that was never hidden."""
