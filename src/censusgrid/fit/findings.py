"""What a fit learned, in a form that loads without the learner."""

from dataclasses import dataclass, field

from censusgrid.core.arrays import Floats


@dataclass(frozen=True)
class Importance:
    covariate: str
    percent: float
    selected: bool


@dataclass(frozen=True)
class Diagnosis:
    """One fitted model."""

    years: list[int]
    rows: int
    train_r2: float
    test_r2: float
    settings: dict[str, float]
    importances: list[Importance]


@dataclass(frozen=True)
class Findings:
    resolution: int
    diagnoses: list[Diagnosis]
    zone_residuals: dict[int, Floats] = field(default_factory=dict)
    """Per year and training zone, where the fit was on zones."""

    def of_year(self, year: int) -> Diagnosis:
        return next(each for each in self.diagnoses if year in each.years)
