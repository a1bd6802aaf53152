"""What a fit learned and owes to each layer, in a form that loads without the learner."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.threads import in_order

# Ranking tries every covariate but needs only their order, so it gets by on few rows.
RANKING_ROWS = 2000


@dataclass(frozen=True)
class Importance:
    covariate: str
    percent: float
    selected: bool
    gain: float = math.nan
    """XGBoost's, in percent of the total."""


@dataclass(frozen=True)
class LearnerScore:
    """Errors in the log density of zones that the learner was not shown."""

    learner: str
    pct_mre: float
    rmse: float
    r2: float
    coefficient: float
    """Its weight in a stack. The stack's own is the intercept."""


@dataclass(frozen=True)
class Diagnosis:
    """One fitted model."""

    years: list[int]
    rows: int
    train_r2: float
    test_r2: float
    settings: dict[str, float]
    importances: list[Importance]
    ranked_on: tuple[Floats, Floats] | None = field(default=None, compare=False)
    """Rows with a column per importance, and their target, while the gain is yet to be found."""
    oob_r2: float = math.nan
    learners: list[LearnerScore] = field(default_factory=list)

    @classmethod
    def unlearned(cls, *years: int) -> Self:
        """Where there was nothing to learn from."""
        return cls(list(years), 0, math.nan, math.nan, {}, [])

    def with_gain(self, gains: Floats) -> Self:
        importances = [
            replace(each, gain=float(gain))
            for each, gain in zip(self.importances, gains, strict=True)
        ]
        return replace(self, importances=importances, ranked_on=None)


@dataclass(frozen=True)
class Findings:
    resolution: int
    diagnoses: list[Diagnosis]
    zone_residuals: dict[int, Floats] = field(default_factory=dict)
    """Per year and training zone, where the fit was on zones."""

    def of_year(self, year: int) -> Diagnosis:
        return next(each for each in self.diagnoses if year in each.years)


def rise_in_loss(
    loss: Callable[[Floats], float],
    rows: Floats,
    shuffled: Floats | None = None,
    layer_of_column: Ints | None = None,
    threads: int = 1,
) -> Floats:
    """Per layer: how much `loss(rows)` rises when the layer's columns come from `shuffled`.

    By default each column is a layer, and each row takes the values of the row before it, which
    shuffles rows that are in random order. `loss` gets arrays laid out in memory as `rows` is.
    """
    donors = np.roll(rows, 1, axis=0) if shuffled is None else shuffled
    layers = np.arange(rows.shape[1]) if layer_of_column is None else layer_of_column

    def with_shuffled(layer: int) -> float:
        variant = rows.copy(order="K")
        variant[:, layers == layer] = donors[:, layers == layer]
        return loss(variant)

    return np.array(list(in_order(with_shuffled, np.unique(layers).tolist(), threads))) - loss(rows)


def percentages(rises: Floats) -> Floats:
    """Each layer's share of the total. One whose shuffling does no harm has none."""
    harm = rises.clip(0)
    return 100 * ratio(harm, harm.sum())
