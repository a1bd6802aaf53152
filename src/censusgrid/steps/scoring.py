"""What is worked out from finished grids: scores, comparisons, residuals and SDG 11.3.1.

Only these steps read a `reference` or a compared product, and no grid needs any of them.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from censusgrid import layout
from censusgrid.layout import EVERY, fill
from censusgrid.steps.graph import Job, Needs, Output, Step
from censusgrid.steps.mapping import Predict, census, final_counts, grids, known_counts, totals
from censusgrid.steps.preparing import Covariate, HideCounts, partition, reading, units

if TYPE_CHECKING:
    from censusgrid.census.pieces import Partition
    from censusgrid.census.zones import Hierarchy, KnownCounts, YearCounts
    from censusgrid.comparison.findings import Comparison
    from censusgrid.config import sdg
    from censusgrid.config.assessment import ComparedProduct, Reference
    from censusgrid.config.methods import TrainingGrid
    from censusgrid.core.scores import Score
    from censusgrid.core.store import Windowed
    from censusgrid.plan import Plan
    from censusgrid.validation.folds import Folds


def table(name: str) -> str:
    return fill(layout.TABLE, table=name)


@dataclass(frozen=True)
class ScoreCensus(Step):
    """Score a method on the census, in sample and held out."""

    method: str
    year: int
    makes = (layout.CENSUS_SCORES,)
    windows_per_thread = 16

    def needs(self, plan: Plan) -> Needs:
        folds, mapped = plan.folds(self.method), self.method in plan.study.methods
        return {
            "partition": partition(plan, self.year),
            "known": known_counts(plan, self.year),
            "counts": final_counts(plan, self.method, self.year) if mapped else {},
            "folds": HideCounts().output(layout.FOLDS, year=self.year) if folds else None,
            "by_fold": [final_counts(plan, self.method, self.year, fold) for fold in folds],
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        known: KnownCounts,
        counts: Windowed,
        folds: Folds | None,
        by_fold: list[Windowed],
    ) -> None:
        from censusgrid.validation.against_census import score_held_out, score_in_sample

        subject = self.method, self.year, partition
        scores = score_held_out(*subject, folds, by_fold, job.threads) if folds else []
        scores += score_in_sample(*subject, known.training, counts, job.threads) if counts else []
        job.keep(layout.CENSUS_SCORES, scores)


@dataclass(frozen=True)
class ScoreReference(Step):
    """Score the finished grids on true counts, and their change since the last year with some."""

    name: str
    year: int
    makes = (layout.REFERENCE_SCORES,)
    seconds = 0.5

    def needs(self, plan: Plan) -> Needs:
        def of(year: int) -> list[Any]:
            return [
                reading(plan, plan.references(year)[self.name]),
                year,
                partition(plan, year),
                {method: grids(plan, method, year) for method in plan.study.methods},
                reading(plan, plan.taught_by(year)),
            ]

        dated = plan.study.reference[self.name].is_dated()
        years = [year for year in plan.study.years if self.name in plan.references(year)]
        earlier = [year for year in years if year < self.year and dated]
        return {"years": [of(year) for year in [self.year, *earlier[-1:]]]}

    def run(self, job: Job, years: list[list[Any]]) -> None:
        from censusgrid.validation.against_reference import Referenced, score_on_reference

        scores = score_on_reference(self.name, *(Referenced(*each) for each in years))
        job.keep(layout.REFERENCE_SCORES, scores)


def scores(plan: Plan) -> list[Output]:
    """All that `accuracy.csv` lists."""
    study = plan.study
    methods = dict.fromkeys([*study.methods, *study.validated_methods()])
    steps: list[Step] = [ScoreCensus(*each) for each in product(methods, plan.timeline.counted)]
    for name, year in product(study.reference, study.years):
        steps += [ScoreReference(name, year)] * (name in plan.references(year))
    return [output for step in steps for output in step.outputs(plan)]


@dataclass(frozen=True)
class RegridProduct(Step):
    """Share another product out among the pieces."""

    name: str
    year: int
    makes = (layout.PRODUCT,)
    seconds, windows_per_thread = 1, 16
    # A file that cannot be used should stop the run before the long steps.
    priority = 5

    def needs(self, plan: Plan) -> Needs:
        spec = plan.study.compare[self.name].at(self.year)
        return {"spec": reading(plan, spec), "partition": partition(plan, self.year)}

    def run(self, job: Job, spec: ComparedProduct, partition: Partition) -> None:
        from censusgrid.comparison.product import regrid_product

        job.keep(layout.PRODUCT, regrid_product(spec, partition))


@dataclass(frozen=True)
class CompareProduct(Step):
    """Score a product beside the methods, and map how it differs from the published grid."""

    name: str
    year: int
    makes = layout.PRODUCT_SCORES, layout.PRODUCT_NOTES, layout.DIFFERENCES_LIST
    seconds, windows_per_thread = 1, 16

    def needs(self, plan: Plan) -> Needs:
        study, year = plan.study, self.year
        validated = study.validated_methods() if year in plan.timeline.counted else []
        return {
            "partition": partition(plan, year),
            "theirs": RegridProduct(self.name, year).output(layout.PRODUCT),
            "their_year": study.compare[self.name].year_for(year),
            "known": known_counts(plan, year),
            "grids": {method: grids(plan, method, year) for method in study.methods},
            "folds": HideCounts().output(layout.FOLDS, year=year) if validated else None,
            "scores": [ScoreCensus(each, year).output(layout.CENSUS_SCORES) for each in validated],
            "references": {key: reading(plan, each) for key, each in plan.references(year).items()},
            "taught": reading(plan, plan.taught_by(year)),
            "tags": plan.tags(year),
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        theirs: Windowed,
        their_year: int | None,
        known: KnownCounts,
        grids: dict[str, dict[int, Path]],
        folds: Folds | None,
        scores: list[list[Score]],
        references: dict[str, Reference],
        taught: TrainingGrid | None,
        tags: dict[str, str],
    ) -> None:
        from censusgrid.comparison.findings import StudyYear, compare
        from censusgrid.comparison.product import Product

        held_out = [score for each in scores for score in each]
        ours = StudyYear(self.year, known.control, grids, folds, held_out, taught)
        sides = Product(partition, theirs), ours, references
        with job.adding_to(layout.DIFFERENCES, layout.DIFFERENCES_LIST) as folder:
            comparison, notes = compare(self.name, their_year, *sides, folder, tags, job.threads)
        job.keep(layout.PRODUCT_SCORES, comparison)
        job.keep(layout.PRODUCT_NOTES, notes)


def comparisons(plan: Plan) -> list[CompareProduct]:
    return [CompareProduct(*each) for each in product(plan.study.compare, plan.study.years)]


class WriteComparison(Step):
    """Gather the comparisons into tidy tables."""

    local = True

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [table("comparison"), table("agreement")] if plan.study.compare else []

    def needs(self, plan: Plan) -> Needs:
        return {
            "found": [step.output(layout.PRODUCT_SCORES) for step in comparisons(plan)],
            "kinds": plan.timeline.kinds(),
            "variable": plan.study.variable.tags(),
        }

    def run(
        self, job: Job, found: list[Comparison], kinds: dict[int, str], variable: dict[str, str]
    ) -> None:
        from censusgrid.comparison.findings import agreement, comparison
        from censusgrid.io.csv_files import labelled, with_kinds, write_csv

        for rows_of in (comparison, agreement):
            rows = labelled(with_kinds(rows_of(found), kinds), variable)
            write_csv(rows, job.path(table(rows_of.__name__)))


class WriteResiduals(Step):
    """Set each model's prediction beside the census, and measure how its errors cluster."""

    # They are written even without a model, so that no rows of a dropped method stay.
    makes = table("moran"), table("residuals")
    local = True

    def needs(self, plan: Plan) -> Needs:
        study, years = plan.study, plan.timeline.counted
        methods = [m for m in study.methods if plan.method(m).module and not plan.method(m).exact]
        return {
            "censuses": {year: [partition(plan, year), census(plan, year)] for year in years},
            "sums": {
                (name, year): Predict.over(plan, layout.TREND_SUMS, name, EVERY, plan.finest, year)
                for name, year in product(methods, years)
            },
            "seed": study.seed,
            "variable": study.variable.tags(),
        }

    def run(
        self,
        job: Job,
        censuses: dict[int, tuple[Partition, YearCounts]],
        sums: dict[tuple[str, int], Windowed],
        seed: int,
        variable: dict[str, str],
    ) -> None:
        from censusgrid.io.csv_files import labelled, write_csv
        from censusgrid.validation.residuals import HabitableZones, Residuals, moran, residuals

        places, by_model = {year: HabitableZones.of(*each) for year, each in censuses.items()}, {}
        for (method, year), trend in sums.items():
            found = Residuals.of(method, places[year], trend)
            by_model[method, year] = found, *found.moran(seed)
        for rows_of, pattern in zip((moran, residuals), self.makes, strict=True):
            write_csv(labelled(rows_of(by_model), variable), job.path(pattern))


class Sdg(Step):
    """Work out SDG indicator 11.3.1 from the published counts and the built-up land."""

    makes = table("sdg"), table("sdg_cells"), table("sdg_classes"), layout.SDG_CELL_RASTER
    seconds, windows_per_thread = 2, 16

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        levels = [fill(layout.SDG_LEVEL_RASTER, level=lv.name) for lv in plan.study.census.levels]
        return [*cls.makes, *levels, layout.SDG_NOTES] if plan.study.sdg else []

    def needs(self, plan: Plan) -> Needs:
        study, settings, published = plan.study, plan.study.sdg, plan.study.methods[0]
        assert settings
        period = settings.period(study.years)
        redrawn = len(set(map(plan.unit_vintage, period))) > 1

        def with_inputs(step: Covariate) -> list[list[Any]]:
            needs, inputs = step.needs(plan), plan.input_vintages(step.name, step.vintage)
            earlier = [each for key in inputs.items() for each in with_inputs(Covariate(*key))]
            return [*earlier, [needs["spec"], needs["given"], step.output(layout.COVARIATE)]]

        def mapped(year: int) -> list[Any]:
            built = [Covariate.of(plan, name, year) for name in settings.covariates()]
            return [
                partition(plan, year),
                final_counts(plan, published, year),
                [each for step in built for each in with_inputs(step)],
                units(plan, layout.POLYGONS, year) if redrawn else None,
                totals(published, year),
            ]

        built_period = settings.built_period(study.covariates, study.years)
        return {
            "settings": settings,
            "dates": (period, built_period, tuple(map(plan.timeline.kind, period))),
            "years": [mapped(year) for year in period],
            "hierarchy": units(plan, layout.HIERARCHY, period[1]),
            "variable": study.variable.tags(),
            "tags": plan.tags() | {"method": published, "unit": "1"},
        }

    def run(
        self,
        job: Job,
        settings: sdg.Sdg,
        dates: tuple[Any, ...],
        years: list[list[Any]],
        hierarchy: Hierarchy,
        variable: dict[str, str],
        tags: dict[str, str],
    ) -> None:
        from censusgrid.outputs.built_up import BuiltUp, MappedYear
        from censusgrid.outputs.sdg import Indicator, SdgFiles, write_sdg

        start, end = (
            MappedYear(partition, counts, BuiltUp(settings, partition.grid, built), polygons)
            for partition, counts, built, polygons, _ in years
        )
        by_unit, by_cell, by_class, raster = map(job.path, self.makes)
        levels = [job.path(layout.SDG_LEVEL_RASTER, level=tier.name) for tier in hierarchy.tiers]
        files = SdgFiles(by_unit, by_cell, by_class, raster, levels)
        indicator = Indicator(settings, *dates)
        notes = write_sdg(indicator, start, end, hierarchy, files, variable, tags, job.threads)
        job.keep(layout.SDG_NOTES, notes)
