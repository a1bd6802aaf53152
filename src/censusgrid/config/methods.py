"""Settings of the methods."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from censusgrid.config.fields import OneOrMore, Section
from censusgrid.config.learners import Learners
from censusgrid.config.neural import Neural, NeuralStaged
from censusgrid.config.pycnophylactic import Pycnophylactic
from censusgrid.config.regressions import Regressions
from censusgrid.config.weighted import Weighted


class Search(Section):
    """Candidates to compare by out-of-bag error. A key left out is not searched."""

    trees: OneOrMore[PositiveInt] | None = None
    """Numbers of trees."""
    split_size: OneOrMore[PositiveInt] | None = None
    """Numbers of covariates tried per split."""
    bandwidth: OneOrMore[PositiveFloat] | None = None
    """Kernel radii in metres, compared at the first step."""


class Stepwise(Section):
    """Settings of `rfrk`, `rf`, `mlrk` and `mlr`. A list gives one value per step."""

    trees: PositiveInt = 50
    """Trees per forest. The article uses 500."""
    split_size: OneOrMore[PositiveInt] | None = None
    """Covariates tried per split. Default: a third. The article uses `[4, 2, 2]`."""
    bandwidth: PositiveFloat = 600.0
    """Radius in metres of the quartic kernel on points and lines. The article uses 2500."""
    keep: OneOrMore[PositiveInt] | None = None
    """Covariates kept. Default: by `min_importance`. The article keeps `[8, 7, 5]`."""
    min_importance: float = Field(default=5.0, ge=0, le=100)
    """Keep covariates above this percentage of the total importance, and at least three."""
    test_share: float = Field(default=0.25, gt=0, lt=1)
    """The share of rows held back for the test R²."""
    sample: int = Field(default=5_000, ge=100)
    """The most rows that a fit sees."""
    pool_years: bool = True
    """Fit one model to the units of all years at the first step."""
    # PyKrige's `hole-effect` is left out, since it is a valid variogram only along a line.
    variogram: Literal["exponential", "spherical", "gaussian", "linear", "power"] = "exponential"
    """The model of PyKrige that `rfrk` and `mlrk` fit to their residuals."""
    search: Search = Field(default_factory=Search)
    """An optional search that replaces `trees`, `split_size` or `bandwidth`."""

    def bandwidths(self) -> list[float]:
        return self.search.bandwidth or [self.bandwidth]


class Blend(Section):
    """Settings of `blend`."""

    members: int = Field(default=16, ge=1, le=500)
    """Networks in the ensemble. More make the map depend less on the seed."""


SECTIONS: dict[str, type[Section]] = {
    "blend": Blend,
    "stepwise": Stepwise,
    "learners": Learners,
    "regressions": Regressions,
    "pycnophylactic": Pycnophylactic,
    "weighted": Weighted,
    "neural": Neural,
    "neural_staged": NeuralStaged,
}


def parse_settings(section: str | None, text: str) -> Section | None:
    return SECTIONS[section].model_validate_json(text) if section else None
