"""What a fit learned, in a form that loads without the learner."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from censusgrid.core.arrays import Floats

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
    def unlearned(cls, year: int) -> Self:
        """Where there was nothing to learn from."""
        return cls([year], 0, math.nan, math.nan, {}, [])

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
