"""The named inputs of each rule that has more than a line's worth, from its wildcards."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from censusgrid.config.lineage import reads_counts
from censusgrid.fit.registry import METHODS
from censusgrid.workflow import paths
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill
from censusgrid.workflow.plan import Inputs, Plan, Step, covariate_vintage, vintage


@dataclass(frozen=True)
class RuleInputs:
    plan: Plan

    def interpolate(self, wildcards: Any) -> Inputs:
        """Two censuses, and one's map if their units differ."""
        study = self.plan.study
        estimate = study.timeline.estimates[int(wildcards.year)]
        inputs: Inputs = {
            keyed("census", year): fill(paths.CENSUS, year=year) for year in estimate.censuses
        }
        if study.timeline.redrawn(estimate):
            inputs["counts"] = self.plan.finest(paths.COUNTS, study.methods[0], estimate.other)
            for year in estimate.censuses:
                inputs |= self.plan.land(year)
                inputs[keyed("polygons", year)] = self.plan.units(paths.POLYGONS, year)
        return inputs

    def covariate_from_counts(self, wildcards: Any) -> Inputs:
        year = wildcards.year
        knowledge = fill(paths.KNOWLEDGE, fold=wildcards.fold, year=year)
        return self.plan.land(year) | {
            keyed("knowledge", year): knowledge,
            "cuts": self.plan.cuts(),
        }

    def summarise(self, wildcards: Any) -> Inputs:
        year = wildcards.year
        covariates: Inputs = {keyed("covariates", year): self.plan.predictors(year, wildcards.fold)}
        return self.plan.land(year, wildcards.tile) | covariates

    def fit(self, wildcards: Any) -> Inputs:
        step = Step.of(wildcards)
        before = self.plan.before(step)
        inputs: Inputs = {}
        if before:
            inputs["previous"] = before.path(paths.FINDINGS, years=wildcards.years)
        for year in self.plan.fitted_years(wildcards):
            inputs |= self._evidence(step, year, None)
        return inputs

    def predict(self, wildcards: Any) -> Inputs:
        step = Step.of(wildcards)
        models: Inputs = {"models": self.plan.fitted(step, paths.MODELS, wildcards.year)}
        return self._evidence(step, wildcards.year, wildcards.tile) | models

    def krige(self, wildcards: Any) -> Inputs:
        """Halos, sums and the variogram draw on the trend of every tile."""
        step, year = Step.of(wildcards), wildcards.year
        inputs = self.plan.land(year) | self._knowledge(step, year)
        inputs["trend"] = self.plan.tiled(step.path(paths.TREND, year=year))
        inputs["findings"] = self.plan.fitted(step, paths.FINDINGS, year)
        return inputs

    def correct(self, wildcards: Any) -> Inputs:
        step, year, tile = Step.of(wildcards), wildcards.year, wildcards.tile
        # A first step shares out whole zones, so it needs the sums of every tile.
        tiles = tile if self.plan.before(step) else None
        inputs = self.plan.land(year, tiles) | self._knowledge(step, year)
        if (method := METHODS[step.method]).module:
            pattern = paths.KRIGED if method.residuals else paths.TREND
            inputs["densities"] = self.plan.tiled(step.path(pattern, year=year), tiles)
        return inputs | self._coarser(step, year, tile)

    def write_grids(self, wildcards: Any) -> Inputs:
        inputs = self.plan.land(wildcards.year)
        inputs["census"] = fill(paths.CENSUS, year=wildcards.year)
        if wildcards.method in self.plan.study.methods:
            inputs["counts"] = self._final_counts(wildcards, EVERY)
        return inputs

    def score_census(self, wildcards: Any) -> Inputs:
        inputs = self.write_grids(wildcards)
        for fold in self.plan.folds(wildcards.method):
            inputs["folds"] = fill(paths.FOLDS, year=wildcards.year)
            inputs[keyed("counts", fold)] = self._final_counts(wildcards, str(fold))
        return inputs

    def score_reference(self, wildcards: Any) -> Inputs:
        inputs = self.plan.land(wildcards.year)
        inputs["raw"] = self.plan.raw(self.plan.reference(wildcards))
        for method in self.plan.study.methods:
            inputs[keyed("grids", method)] = self.plan.grids(method, wildcards.year)
        return inputs

    def write_tables(self, _: Any) -> Inputs:
        study = self.plan.study
        scored = dict.fromkeys([*study.methods, *study.validated_methods()])
        inputs: Inputs = {
            "scores": [
                fill(paths.CENSUS_SCORES, method=method, year=year)
                for method in scored
                for year in study.timeline.counted
            ]
            + [
                fill(paths.REFERENCE_SCORES, name=name, year=year)
                for name, reference in study.reference.items()
                for year in filter(reference.covers, study.years)
            ],
            "censuses": [fill(paths.CENSUS, year=year) for year in study.timeline.with_counts],
            "notes": list(self.notes().values()),
            "downloads": [fill(paths.FETCHED_FILES, order=key) for key in study.orders()],
        }
        for method in study.methods:
            inputs[keyed("findings", method)] = self.plan.findings(method)
            inputs[keyed("totals", method)] = [
                fill(paths.TOTALS, method=method, year=year) for year in study.years
            ]
        return inputs

    def notes(self) -> dict[str, str]:
        """The files of notes, by their subject."""
        study = self.plan.study
        files = {
            ("the boundaries", label): fill(paths.UNIT_NOTES, vintage=label)
            for label in self.plan.unit_vintages()
        }
        for year in study.years if study.mask else []:
            label, pattern = vintage(study.mask, year), self.plan.units(paths.MASK_NOTES, year)
            files["the mask", label] = fill(pattern, mask=label, tile=0)
        for (name, spec), year in product(study.covariates.items(), study.years):
            if reads_counts(spec):
                label, pattern = str(year), fill(paths.FROM_COUNTS_NOTES, fold=EVERY, year=year)
            else:
                label, pattern = covariate_vintage(study, name, year), paths.COVARIATE_NOTES
            files[name, label] = fill(pattern, name=name, vintage=label)
        for name, year in product(study.compare, study.years):
            files[f"the product {name} in", str(year)] = fill(
                paths.PRODUCT_NOTES, name=name, year=year
            )
        if study.sdg:
            files["SDG 11.3.1", EVERY] = paths.SDG_NOTES
        return {
            name if label == EVERY else f"{name} {label}": file
            for (name, label), file in files.items()
        }

    def _knowledge(self, step: Step, year: int | str) -> Inputs:
        return {keyed("knowledge", year): step.path(paths.KNOWLEDGE, year=year)}

    def _coarser(self, step: Step, year: int | str, tile: str | None) -> Inputs:
        if (before := self.plan.before(step)) is None:
            return {}
        return {keyed("coarser", year): self.plan.tiled(before.path(paths.COUNTS, year=year), tile)}

    def _evidence(self, step: Step, year: int | str, tile: str | None) -> Inputs:
        inputs = self.plan.land(year, tile) | self._knowledge(step, year)
        inputs[keyed("covariates", year)] = self.plan.predictors(year, step.fold)
        if METHODS[step.method].stepwise or METHODS[step.method].summarised:
            inputs[keyed("summaries", year)] = self.plan.summaries(year, step.fold, tile)
        return inputs | self._coarser(step, year, tile)

    def _final_counts(self, wildcards: Any, fold: str) -> list[str]:
        return self.plan.finest(paths.COUNTS, wildcards.method, wildcards.year, fold)
