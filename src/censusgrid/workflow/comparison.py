"""The inputs and settings of the rules that compare a study with other products."""

from dataclasses import dataclass
from typing import Any

from censusgrid.config.comparison import ComparedProduct
from censusgrid.config.fields import Section
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill
from censusgrid.workflow.plan import Inputs, Plan


@dataclass(frozen=True)
class ComparisonPlan:
    plan: Plan

    def product(self, wildcards: Any) -> ComparedProduct:
        return self.plan.study.compare[wildcards.name].at(int(wildcards.year))

    def product_year(self, wildcards: Any) -> int | None:
        return self.plan.study.compare[wildcards.name].year_for(int(wildcards.year))

    def references(self, wildcards: Any) -> dict[str, Section]:
        year, references = int(wildcards.year), self.plan.study.reference
        return {name: each.at(year) for name, each in references.items() if each.covers(year)}

    def regrid_product(self, wildcards: Any) -> Inputs:
        return self.plan.land(wildcards.year) | {"raw": self.plan.raw(self.product(wildcards))}

    def compare_product(self, wildcards: Any) -> Inputs:
        plan, year = self.plan, wildcards.year
        inputs = plan.land(year)
        inputs["product"] = [fill(paths.PRODUCT, name=wildcards.name, year=year)]
        inputs[keyed("knowledge", year)] = fill(paths.KNOWLEDGE, fold=EVERY, year=year)
        inputs["raw"] = plan.raw(*self.references(wildcards).values())
        for method in plan.study.methods:
            inputs[keyed("grids", method)] = plan.grids(method, year)
        is_census = int(year) in plan.study.timeline.counted
        validated = plan.study.validated_methods() if is_census else []
        inputs["scores"] = [fill(paths.CENSUS_SCORES, method=each, year=year) for each in validated]
        inputs["folds"] = [fill(paths.FOLDS, year=year)] if validated else []
        return inputs
