"""The files that describe a study's models, and what their rules read."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from censusgrid.fit.registry import METHODS
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill
from censusgrid.workflow.plan import Inputs, Plan


@dataclass(frozen=True)
class ModelOutputs:
    plan: Plan

    def methods(self) -> list[str]:
        """Those that have a model."""
        return [method for method in self.plan.study.methods if METHODS[method].module]

    def with_residuals(self) -> list[str]:
        return [method for method in self.methods() if not METHODS[method].exact]

    def tables(self) -> dict[str, str]:
        """Written even without a model, so that no rows of a dropped method stay."""
        return {name: fill(paths.TABLE, table=name) for name in ("moran", "residuals")}

    def rasters(self) -> list[str]:
        study = self.plan.study
        wanted = [(paths.COEFFICIENTS, m) for m in self.methods() if METHODS[m].coefficients]
        wanted += [(paths.UNCORRECTED, m) for m in self.methods() if study.uncorrected]
        return [
            fill(pattern, method=method, year=year)
            for (pattern, method), year in product(wanted, study.years)
        ]

    def write_residuals(self, _: Any) -> Inputs:
        inputs: Inputs = {}
        for year in self.plan.study.timeline.counted:
            inputs |= self.plan.land(year) | {keyed("census", year): fill(paths.CENSUS, year=year)}
            for method in self.with_residuals():
                inputs[keyed("sums", (method, year))] = self.plan.finest(
                    paths.TREND_SUMS, method, year
                )
        return inputs

    def write_coefficients(self, wildcards: Any) -> Inputs:
        models = self.plan.fitted(
            self.plan.last_step(wildcards.method), paths.MODELS, wildcards.year
        )
        return self.plan.land(wildcards.year) | {"models": models}

    def write_uncorrected(self, wildcards: Any) -> Inputs:
        year = wildcards.year
        return self.plan.land(year) | {
            keyed("knowledge", year): fill(paths.KNOWLEDGE, fold=EVERY, year=year),
            "trend": self.plan.finest(paths.TREND, wildcards.method, year),
        }
