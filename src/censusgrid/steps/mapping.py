"""From counts and covariates to grids: fit, predict, krige and correct, once per resolution."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from censusgrid import layout
from censusgrid.layout import EVERY, fill
from censusgrid.steps.graph import Built, Job, Needs, Output, Step
from censusgrid.steps.preparing import (
    GRID,
    Counts,
    Covariate,
    HideCounts,
    cuts,
    partition,
    reading,
    stack,
    tiled,
    units,
)

if TYPE_CHECKING:
    from censusgrid.census.pieces import Partition
    from censusgrid.census.zones import KnownCounts, YearCounts
    from censusgrid.config.methods import Method, TrainingGrid
    from censusgrid.core.store import Windowed
    from censusgrid.covariates.stack import Stack
    from censusgrid.methods.findings import Findings
    from censusgrid.methods.task import Evidence, Model
    from censusgrid.plan import Plan
    from censusgrid.plan.timeline import Estimate


@dataclass(frozen=True)
class Interpolate(Step):
    """Estimate the counts of a year without a census from two censuses."""

    year: int
    seconds, windows_per_thread = 0.5, 16

    @classmethod
    def choices(cls, plan: Plan) -> dict[str, list[Any]]:
        return {"year": list(plan.timeline.estimates)}

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return Counts.patterns(plan) if plan.timeline.estimates else []

    def needs(self, plan: Plan) -> Needs:
        """Where the two have different units, one's map carries its counts onto the other's."""
        timeline = plan.timeline
        estimate = timeline.estimates[self.year]
        years = estimate.other, estimate.base
        needs = {"estimate": estimate, "censuses": [census(plan, year) for year in years]}
        if timeline.redrawn(estimate):
            needs["mapped"] = final_counts(plan, plan.study.methods[0], estimate.other)
            needs["places"] = [
                [
                    year,
                    census(plan, year),
                    units(plan, layout.POLYGONS, year),
                    partition(plan, year),
                ]
                for year in years
            ]
        return needs

    def run(
        self,
        job: Job,
        estimate: Estimate,
        censuses: list[YearCounts],
        mapped: Windowed | None = None,
        places: tuple[Any, ...] = (),
    ) -> None:
        from censusgrid.census.interpolation import interpolate

        (other, base), carried = censuses, None
        if mapped:
            from censusgrid.census.carry import CensusOnLand, carry

            source, target = (CensusOnLand(*each) for each in places)
            carried = carry(source, mapped, target, job.threads)
        counts = interpolate(estimate.base_weight, estimate.origin, base, other, carried)
        counts = job.keep(layout.CENSUS, counts)
        job.keep(layout.KNOWN_COUNTS, counts.known_counts(), fold=EVERY)


def census(plan: Plan, year: int) -> Output:
    step = Interpolate if year in plan.timeline.estimates else Counts
    return step(year).output(layout.CENSUS)


def known_counts(plan: Plan, year: int, fold: str = EVERY) -> Output:
    """All that a method may see of the counts. A fold is the same steps on less of it."""
    step = census(plan, year).step if fold == EVERY else HideCounts()
    return step.output(layout.KNOWN_COUNTS, fold=fold, year=year)


@dataclass(frozen=True)
class CovariateFromCounts(Step):
    """Derive a layer from the counts that one fold may know."""

    name: str
    fold: str
    year: int
    makes = layout.FROM_COUNTS, layout.FROM_COUNTS_NOTES
    windows_per_thread = 16

    def needs(self, plan: Plan) -> Needs:
        given = [partition(plan, self.year), known_counts(plan, self.year, self.fold)]
        spec = plan.covariate(self.name, EVERY)
        return {"spec": spec, "grid": GRID, "cuts": cuts(plan), "given": given}

    modules, run = Covariate.modules, Covariate.run


def covariate(plan: Plan, name: str, year: int, fold: str = EVERY) -> Step:
    if plan.reads_counts(name):
        return CovariateFromCounts(name, fold, year)
    return Covariate.of(plan, name, year)


def predictors(plan: Plan, year: int, fold: str = EVERY) -> list[Output]:
    """The covariates that methods see."""
    shown = sorted(name for name, spec in plan.study.covariates.items() if not spec.intermediate)
    return [covariate(plan, name, year, fold).outputs(plan)[0] for name in shown]


@dataclass(frozen=True)
class Summarise(Step):
    """Average the covariates over units and coarse cells, for the methods that learn from means."""

    fold: str
    year: int
    tile: int
    makes = (layout.SUMMARIES,)
    seconds, windows_per_thread = 1, 3

    def needs(self, plan: Plan) -> Needs:
        return {
            "partition": partition(plan, self.year, self.tile),
            "covariates": stack(predictors(plan, self.year, self.fold)),
            "bandwidths": plan.study.stepwise.bandwidths(),
        }

    def run(
        self, job: Job, partition: Partition, covariates: Stack, bandwidths: list[float]
    ) -> None:
        from censusgrid.methods.stepwise.model import summarise

        windows = partition.grid.tiles[self.tile]
        job.keep(layout.SUMMARIES, summarise(partition, covariates, bandwidths, windows))


@dataclass(frozen=True)
class AtResolution(Step):
    """Part of one method's work at one resolution, on the whole census or on one fold."""

    method: str
    fold: str
    resolution: int

    def coarser(self, plan: Plan) -> int | None:
        """The resolution before this one, for a method that works its way down."""
        sizes = plan.resolutions_of(self.method)
        return sizes[index - 1] if (index := sizes.index(self.resolution)) else None

    def coarser_counts(self, plan: Plan, year: int, tile: int | None) -> Built:
        if (size := self.coarser(plan)) is None:
            return tiled([])
        step = Correct if self.fold == EVERY else CorrectFold
        return step.over(plan, layout.COUNTS, self.method, self.fold, size, year, tile)

    def evidence(self, plan: Plan, year: int, tile: int | None = None) -> Built:
        method, layers = plan.method(self.method), predictors(plan, year, self.fold)
        # Folds share the summaries, unless a predictor comes from the counts.
        fold = EVERY if layers == predictors(plan, year) else self.fold
        of_model = plan.model_year(self.method, year)
        tiles = plan.tiles() if tile is None else [tile]
        summaries = [Summarise(fold, year, each).output(layout.SUMMARIES) for each in tiles]
        return Built(
            _evidence,
            partition(plan, year, tile),
            # A class that a year between censuses lacks is read from the year of its model.
            stack(
                [each for each in predictors(plan, of_model, self.fold) if each not in layers]
                + layers
            ),
            known_counts(plan, year, self.fold),
            tiled(summaries if method.stepwise or method.summarised else []),
            self.coarser_counts(plan, year, tile),
        )


def _evidence(*parts: Any) -> Evidence:
    from censusgrid.methods.task import Evidence

    return Evidence(*parts)


@dataclass(frozen=True)
class Fit(AtResolution):
    """Learn a density from the counts and covariates."""

    years: str
    makes = layout.MODELS, layout.FINDINGS
    seconds, windows_per_thread, least_threads = 0.5, 3, 2

    @classmethod
    def of(cls, plan: Plan, method: str, fold: str, resolution: int, year: int) -> Self:
        return cls(method, fold, resolution, plan.fitted_with(method, fold, year))

    def needs(self, plan: Plan) -> Needs:
        years = plan.timeline.counted if self.years == EVERY else [int(self.years)]
        size = self.coarser(plan)
        before = Fit(self.method, self.fold, size, self.years) if size else None
        return {
            "method": plan.method(self.method),
            "evidence": {year: self.evidence(plan, year) for year in years},
            "settings": plan.settings_of(self.method),
            "seed": plan.study.seed,
            "previous": before and before.output(layout.FINDINGS),
            "training_grid": reading(plan, plan.training_grid(self.method, self.years)),
        }

    def modules(self, plan: Plan) -> list[str]:
        return [str(plan.method(self.method).module)]

    def run(
        self,
        job: Job,
        method: Method,
        evidence: dict[int, Evidence],
        settings: object,
        seed: int,
        previous: Findings | None,
        training_grid: TrainingGrid | None,
    ) -> None:
        from censusgrid.methods.task import Task, fit

        task = Task(evidence, self.resolution, settings, seed, job.threads, previous, training_grid)
        fitted = fit(method, task)
        job.keep(layout.MODELS, fitted.models)
        job.keep(layout.FINDINGS, fitted.findings)


@dataclass(frozen=True)
class OnTile(AtResolution):
    year: int
    tile: int
    windows_per_thread: ClassVar[int] = 3

    @classmethod
    def over(
        cls,
        plan: Plan,
        pattern: str,
        method: str,
        fold: str,
        resolution: int,
        year: int,
        tile: int | None = None,
    ) -> Built:
        """What this step keeps, for one tile or for all."""
        tiles = plan.tiles() if tile is None else [tile]
        return tiled([cls(method, fold, resolution, year, each).output(pattern) for each in tiles])

    @property
    def stage(self) -> tuple[str, str, int, int]:
        return self.method, self.fold, self.resolution, self.year


class Predict(OnTile):
    """Apply a fitted model to one tile."""

    makes, temporary = (layout.TREND, layout.TREND_SUMS), (layout.TREND,)
    seconds = 1

    def needs(self, plan: Plan) -> Needs:
        return {
            "method": plan.method(self.method),
            "models": Fit.of(plan, *self.stage).output(layout.MODELS),
            "model_year": plan.model_year(self.method, self.year),
            "evidence": self.evidence(plan, self.year, self.tile),
        }

    def modules(self, plan: Plan) -> list[str]:
        return Fit.of(plan, *self.stage).modules(plan)

    def run(
        self,
        job: Job,
        method: Method,
        models: dict[int, Model],
        model_year: int,
        evidence: Evidence,
    ) -> None:
        from censusgrid.allocate import trend_sums
        from censusgrid.methods.task import predict

        windows = evidence.partition.grid.tiles[self.tile]
        trend = predict(method, models[model_year], evidence, self.resolution, windows)
        job.keep(layout.TREND_SUMS, trend_sums(job.keep(layout.TREND, trend)))


class Krige(OnTile):
    """Add the kriged residuals to one tile's trend."""

    makes, temporary = (layout.KRIGED, layout.VARIOGRAM), (layout.KRIGED,)

    def needs(self, plan: Plan) -> Needs:
        """Halos, sums and the variogram draw on the trend of every tile."""
        return {
            "partition": partition(plan, self.year),
            "known": known_counts(plan, self.year, self.fold),
            "trend": Predict.over(plan, layout.TREND, *self.stage),
            "findings": Fit.of(plan, *self.stage).output(layout.FINDINGS),
            "variogram": getattr(plan.settings_of(self.method), "variogram", None),
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        known: KnownCounts,
        trend: Windowed,
        findings: Findings,
        variogram: str | None,
    ) -> None:
        from censusgrid.kriging.residuals import add_residuals
        from censusgrid.kriging.variogram import DEFAULT_MODEL

        residuals, windows = findings.zone_residuals.get(self.year), partition.grid.tiles[self.tile]
        model = variogram or DEFAULT_MODEL
        densities = add_residuals(
            partition, known, trend, residuals, self.resolution, windows, model
        )
        job.keep(layout.KRIGED, densities)
        job.keep(layout.VARIOGRAM, densities.variogram)


class Correct(OnTile):
    """Rescale a density to the census, or to the counts of the resolution before."""

    makes = (layout.COUNTS,)
    seconds, windows_per_thread = 0.05, 16

    @classmethod
    def choices(cls, plan: Plan) -> dict[str, list[Any]]:
        return {"fold": [EVERY]}

    def needs(self, plan: Plan) -> Needs:
        method = plan.method(self.method)
        # The first resolution shares out whole zones, so it needs the sums of every tile.
        tile = self.tile if self.coarser(plan) else None
        step, pattern = (Krige, layout.KRIGED) if method.residuals else (Predict, layout.TREND)
        return {
            "partition": partition(plan, self.year, tile),
            "known": known_counts(plan, self.year, self.fold),
            "densities": step.over(plan, pattern, *self.stage, tile) if method.module else {},
            "coarser": self.coarser_counts(plan, self.year, self.tile),
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        known: KnownCounts,
        densities: Windowed,
        coarser: Windowed,
    ) -> None:
        from censusgrid.allocate import correct

        windows = partition.grid.tiles[self.tile]
        counts = correct(partition, known.control, densities, coarser, self.resolution, windows)
        job.keep(layout.COUNTS, counts)


class CorrectFold(Correct):
    """Rescale a density to the counts that one fold knows."""

    temporary = (layout.COUNTS,)

    @classmethod
    def choices(cls, plan: Plan) -> dict[str, list[Any]]:
        return {"fold": list(range(plan.study.validation.folds))}


def final_counts(plan: Plan, method: str, year: int, fold: str = EVERY) -> Built:
    """Per finest piece."""
    step = Correct if fold == EVERY else CorrectFold
    return step.over(plan, layout.COUNTS, method, fold, plan.finest, year)


@dataclass(frozen=True)
class WriteGrids(Step):
    """Write the grids, and fail unless they keep every count and nest."""

    method: str
    year: int
    windows_per_thread = 3

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        sizes = plan.study.grid.resolutions
        return [*(fill(layout.POPULATION, resolution=size) for size in sizes), layout.TOTALS]

    def needs(self, plan: Plan) -> Needs:
        return {
            "partition": partition(plan, self.year),
            "census": census(plan, self.year),
            "counts": final_counts(plan, self.method, self.year),
            "tags": {"method": self.method, "year": self.year, **plan.tags(self.year)},
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        census: YearCounts,
        counts: Windowed,
        tags: dict[str, object],
    ) -> None:
        from censusgrid.outputs.grids import write_verified

        sizes = partition.grid.resolutions
        paths = {size: job.path(layout.POPULATION, resolution=size) for size in sizes}
        job.keep(layout.TOTALS, write_verified(partition, census, counts, paths, tags, job.threads))


def grids(plan: Plan, method: str, year: int) -> dict[int, Output]:
    """By resolution, from coarse to fine."""
    step, sizes = WriteGrids(method, year), plan.study.grid.resolutions
    return {size: step.output(layout.POPULATION, resolution=size) for size in sizes}


def totals(method: str, year: int) -> Output:
    """Known only once the grids have passed their checks."""
    return WriteGrids(method, year).output(layout.TOTALS)


def findings(plan: Plan, method: str) -> list[Output]:
    """Of the fits on whole censuses."""
    sizes = plan.resolutions_of(method) if plan.method(method).module else []
    fits = (
        Fit.of(plan, method, EVERY, size, year) for year in plan.timeline.counted for size in sizes
    )
    return [fit.output(layout.FINDINGS) for fit in dict.fromkeys(fits)]
