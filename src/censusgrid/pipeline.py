"""The stages in one process, for notebooks. Pieces stay in memory, and nothing is cached."""

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from censusgrid.census.counts import read_year
from censusgrid.census.cutting import cut, nest
from censusgrid.census.interpolation import interpolate
from censusgrid.census.mask import open_mask
from censusgrid.census.pieces import Land
from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import Knowledge, YearCounts
from censusgrid.config.lineage import reads_counts
from censusgrid.config.study import Study
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.correct.carry import Territory, carry
from censusgrid.correct.grids import write_verified
from censusgrid.correct.rescale import correct
from censusgrid.covariates.build import build_covariate
from censusgrid.covariates.stack import Stack
from censusgrid.fit.registry import METHODS
from censusgrid.fit.running import fit, predict
from censusgrid.fit.stepwise.summaries import summarise
from censusgrid.fit.task import Evidence, Task
from censusgrid.krige.residuals import add_residuals
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.orders import fetch_all, located
from censusgrid.survey import Survey, survey
from censusgrid import layout
from censusgrid.plan import covariate_vintage, input_vintages, of_vintage, vintage


@dataclass(frozen=True)
class Year:
    polygons: Polygons
    land: Land
    census: YearCounts
    covariates: Stack
    """The predictors, but for those that come from the counts."""


@dataclass(frozen=True)
class Prepared:
    """A study with its pieces and covariates built."""

    study: Study
    folder: Path
    years: dict[int, Year]
    threads: int = 1
    cuts: Sequence[Windowed] = ()

    def predictors(self, year: int, knowledge: Knowledge) -> Stack:
        """What a method sees if it knows no more of the counts than this."""
        each = self.years[year]
        files = list(each.covariates.paths)
        for name, spec in self.study.covariates.items():
            if reads_counts(spec) and not spec.intermediate:
                # Named by what is known, so that no fold's layer takes the place of another's.
                fold = hashlib.sha256(pickle.dumps(knowledge.training)).hexdigest()[:12]
                files.append(
                    self.folder / layout.fill(layout.FROM_COUNTS, name=name, fold=fold, year=year)
                )
                given = [each.land, knowledge]
                build_covariate(
                    name, spec, each.land.grid, self.cuts, files[-1], self.threads, given
                )
        return Stack(files)

    def counts(
        self, method: str, knowledge: Mapping[int, Knowledge] | None = None
    ) -> dict[int, Windowed]:
        """Counts per finest piece, from the census or from the `knowledge` of a fold."""
        counted = self.study.timeline.counted
        counts: dict[int, Windowed] = {}
        # Estimated counts are no evidence for another year, and have no folds.
        alone = [[year] for year in self.years if year not in counted and not knowledge]
        for years in filter(None, [counted, *alone]):
            together = replace(self, years={year: self.years[year] for year in years})
            counts |= together._fitted_together(method, knowledge)
        return dict(sorted(counts.items()))

    def _fitted_together(
        self, method: str, knowledge: Mapping[int, Knowledge] | None = None
    ) -> dict[int, Windowed]:
        kind, study, threads = METHODS[method], self.study, self.threads
        evidence = {}
        for year, each in self.years.items():
            known = knowledge[year] if knowledge else each.census.knowledge()
            windows, bandwidths = each.land.grid.windows, study.stepwise.bandwidths()
            covariates = self.predictors(year, known)
            wanted = windows if kind.stepwise or kind.summarised else []
            summaries = summarise(each.land, covariates, bandwidths, wanted)
            evidence[year] = Evidence(each.land, covariates, known, summaries.collect(threads), {})
        findings = None
        for size in kind.steps(study.grid.resolutions):
            task = Task(evidence, size, study.settings_of(method), study.seed, threads, findings)
            task = replace(task, training_grid=study.training_grid)
            fitted = fit(method, task) if kind.module else None
            findings = fitted.findings if fitted else None
            for year, given in evidence.items():
                land, known, densities = given.land, given.knowledge, {}
                if fitted:
                    trend = predict(method, fitted.models[year], given, size, windows)
                    densities = trend.collect(threads)
                if fitted and kind.residuals:
                    residuals = fitted.findings.zone_residuals.get(year)
                    kriged = add_residuals(land, known, densities, residuals, size, windows)
                    densities = kriged.collect(threads)
                counts = correct(land, known.control, densities, given.coarser, size, windows)
                evidence[year] = replace(given, coarser=counts.collect(threads))
        return {year: given.coarser for year, given in evidence.items()}

    def write(self, method: str) -> dict[int, dict[int, Path]]:
        """Write and verify the method's grids. Returns their paths by year and resolution."""
        written = {}
        for year, counts in self.counts(method).items():
            pattern = layout.fill(layout.POPULATION, method=method, year=year)
            sizes, each = self.study.grid.resolutions, self.years[year]
            written[year] = {
                size: self.folder / layout.fill(pattern, resolution=size) for size in sizes
            }
            tags = {"method": method, "year": year, **self.study.variable.tags()}
            tags |= self.study.timeline.tags(year)
            write_verified(each.land, each.census, counts, written[year], tags, self.threads)
        return written


def _surveyed(
    study: Study, folder: Path, threads: int, window_cells: int | None
) -> tuple[Study, Survey]:
    """The study with its downloads in place, and its units and grid."""
    if orders := study.orders():
        fetch_all(study.orders(study.census), folder, Cache.from_environment())
    laid = survey(
        located(study.census, folder), study.census.years, study.grid, threads, window_cells
    )
    if orders:
        fetch_all(orders, folder, Cache.from_environment(), Area.of(laid.grid, laid.shapes()))
    return located(study, folder), laid


def prepare(
    study: Study, folder: str | Path, threads: int = 1, window_cells: int | None = None
) -> Prepared:
    """Downloads and covariate rasters go under `folder`."""
    folder = Path(folder)
    study, laid = _surveyed(study, folder, threads, window_cells)
    grid, rows, units = laid.grid, laid.rows, laid.units
    cuts = {
        label: {window: cut(each.polygons, grid.frame(window)) for window in grid.windows}
        for label, each in units.items()
    }

    @cache
    def land(label: str, mask_label: str) -> Land:
        mask = study.mask and of_vintage(study.mask, mask_label)
        habitable = open_mask(mask, grid, units[label].polygons, grid.windows)[0] if mask else None
        pieces = Lazy(
            lambda window: nest(grid, window, cuts[label][window], habitable), grid.windows
        )
        return Land(grid, pieces.collect(threads))

    @cache
    def covariate(name: str, label: str) -> Path:
        path = folder / layout.fill(layout.COVARIATE, name=name, vintage=label)
        spec = of_vintage(study.covariates[name], label)
        inputs = [covariate(*each) for each in input_vintages(study, name, label).items()]
        given = [Stack(inputs)] if inputs else []
        build_covariate(name, spec, grid, list(cuts.values()), path, threads, given)
        return path

    timeline = study.timeline

    @cache
    def census(year: int) -> YearCounts:
        if (estimate := timeline.estimates.get(year)) is None:
            label = laid.vintages[year]
            hierarchy = units[label].hierarchy
            return read_year(study.census.at(year), year, hierarchy, rows[label], study.control)
        base, other, carried = estimate.base, estimate.other, None
        if timeline.redrawn(estimate):
            carried = carry(territory(other), mapped(other), territory(base), threads)
        return interpolate(estimate, census(base), census(other), carried)

    def territory(year: int) -> Territory:
        label = laid.vintages[timeline.units_year(year)]
        pieces = land(label, vintage(study.mask, year))
        return Territory(year, census(year), units[label].polygons, pieces)

    @cache
    def mapped(year: int) -> Windowed:
        years = timeline.counted if year in timeline.counted else [year]
        return prepared(years)._fitted_together(study.methods[0])[year]

    def prepared(years: list[int]) -> Prepared:
        given = {year: of_year(year) for year in years}
        return Prepared(study, folder, given, threads, list(cuts.values()))

    def of_year(year: int) -> Year:
        ground = territory(year)
        return Year(
            ground.polygons,
            ground.land,
            ground.census,
            Stack(
                covariate(name, covariate_vintage(study, name, year))
                for name, spec in study.covariates.items()
                if not spec.intermediate and not reads_counts(spec)
            ),
        )

    return prepared(study.years)
