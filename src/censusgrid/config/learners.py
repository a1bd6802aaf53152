"""Settings of the methods that learn log density from the means of units."""

from collections.abc import Collection
from importlib.util import find_spec
from typing import Literal

from pydantic import Field, PositiveInt, field_validator

from censusgrid.config.fields import Section

Learner = Literal["dasymetric_rf", "cubist", "xgboost"]


class Learners(Section):
    """Settings of `dasymetric_rf`, `xgboost`, `cubist` and `stack`."""

    trees: PositiveInt = 100
    """Trees in the forest. WorldPop uses 500."""
    split_share: float = Field(default=1.0, gt=0, le=1)
    """The share of the covariates that the forest tries per split."""
    rounds: PositiveInt = 100
    """XGBoost's trees."""
    depth: int = Field(default=4, ge=1, le=16)
    """The depth of XGBoost's trees."""
    rate: float = Field(default=0.05, gt=0, le=1)
    """XGBoost's learning rate."""
    committees: int = Field(default=10, ge=1, le=100)
    """Cubist's sets of rules."""
    stack: list[Learner] = Field(default=["dasymetric_rf", "cubist", "xgboost"], min_length=2)
    """The learners that `stack` combines."""
    negative_weights: bool = False
    """Let `stack` give a learner a weight below zero, as the article's least squares does."""
    folds: int = Field(default=5, ge=2, le=100)
    """The folds of zones on which learners are scored and stacked."""
    sample: int = Field(default=5_000, ge=100)
    """The most zones that a fit sees."""

    @field_validator("stack")
    @classmethod
    def _check_repeats(cls, learners: list[Learner]) -> list[Learner]:
        if len(set(learners)) < len(learners):
            raise ValueError("one is listed twice")
        return learners

    def check_installed(self, methods: Collection[str]) -> None:
        """A stack that quietly went without Cubist would give other grids on another machine."""
        stacked = "stack" in methods and "cubist" in self.stack
        if (stacked or "cubist" in methods) and not find_spec("cubist"):
            advice = "Cubist is under the GPL and not installed. Run `pip install cubist`"
            if "cubist" not in methods:
                advice += ", or stack without it: `learners: {stack: [dasymetric_rf, xgboost]}`"
            raise ValueError(f"methods: {advice}")
