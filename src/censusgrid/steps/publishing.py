"""What a run writes beside its grids: tables, exports, maps of the models, report and bundle."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from censusgrid import layout
from censusgrid.layout import EVERY, fill
from censusgrid.outputs.tables import TABLES
from censusgrid.steps import mapping
from censusgrid.steps.graph import Built, Job, Needs, Output, Step
from censusgrid.steps.mapping import Fit, Krige, Predict, WriteGrids, census, grids, totals
from censusgrid.steps.preparing import GRID, LayGrid, Mask, fetched, own_file, partition, units
from censusgrid.steps.scoring import (
    ScoreCensus,
    Sdg,
    WriteComparison,
    WriteResiduals,
    comparisons,
    scores,
    table,
)

if TYPE_CHECKING:
    from censusgrid.census.pieces import Partition
    from censusgrid.census.polygons import Polygons
    from censusgrid.census.zones import KnownCounts, YearCounts
    from censusgrid.config.portable import Use
    from censusgrid.core.grid import Grid
    from censusgrid.core.scores import Score
    from censusgrid.core.store import Windowed
    from censusgrid.methods.findings import Findings
    from censusgrid.outputs.totals import Total
    from censusgrid.plan import Plan
    from censusgrid.report.map_data import CensusYear
    from censusgrid.report.results import Results


class WriteOutlines(Step):
    """Keep the study area beside the grids, for totals over other polygons."""

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [fill(layout.OUTLINE, year=year) for year in plan.study.years]

    def needs(self, plan: Plan) -> Needs:
        polygons = {year: units(plan, layout.POLYGONS, year) for year in plan.study.years}
        return {"grid": GRID, "polygons": polygons}

    def run(self, job: Job, grid: Grid, polygons: dict[int, Polygons]) -> None:
        from functools import cache

        from censusgrid.io.geoparquet import dissolved, write_outline

        outline_of = cache(lambda each: dissolved(each.shapes))
        for year, each in polygons.items():
            write_outline(outline_of(each), grid.crs, job.path(layout.OUTLINE, year=year))


def all_grids(plan: Plan) -> list[Output]:
    """With the outlines, without which no total over other polygons can be had from them."""
    maps = product(plan.study.methods, plan.study.years)
    files = [file for each in maps for file in grids(plan, *each).values()]
    return files + WriteOutlines().outputs(plan)


class ListContents(Step):
    """Say which grids belong to the study, since those of dropped years and methods stay."""

    makes = (layout.CONTENTS,)
    local = True

    def needs(self, plan: Plan) -> Needs:
        """Only once they exist, so that a run that fails leaves the earlier results readable."""
        return {"contents": plan.contents(), "listed": all_grids(plan)}

    def run(self, job: Job, contents: dict[str, Any], listed: list[Path]) -> None:
        from censusgrid.io.contents import Contents

        Contents(**contents).save(job.path(layout.CONTENTS))


CONTENTS = ListContents().output(layout.CONTENTS)


class ListDownloads(Step):
    """Get everything that the study downloads, and list where it came from."""

    local = True

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [table("downloads")] if plan.downloads else []

    def needs(self, plan: Plan) -> Needs:
        return {"folders": fetched(plan), "licences": [e.licence for e in plan.downloads.values()]}

    def run(self, job: Job, folders: dict[str, Path], licences: list[str | None]) -> None:
        from censusgrid.download.cache import tabulate
        from censusgrid.io.csv_files import write_csv

        write_csv(tabulate(folders.values(), licences), job.path(table("downloads")))


class ListInputs(Step):
    """Record the checksum and the terms of every file that the study reads."""

    makes = (table("inputs"),)
    seconds, priority = 2, -1

    def needs(self, plan: Plan) -> Needs:
        from censusgrid.config.portable import Portable

        portable, own = Portable(plan.study), set(plan.study.own_files())
        uses = [
            Built(_use, use._replace(path=""), own_file(plan, use.path)) if use.path in own else use
            for use in portable.uses()
        ]
        changes = portable.settings()["catalogue"]
        # Reading every input takes long, which must not hold up the refusal of a study.
        return {"uses": uses, "folders": fetched(plan), "changes": changes, "accepted": GRID}

    def run(
        self,
        job: Job,
        uses: list[Use],
        folders: dict[str, Path],
        changes: dict[str, Any],
        accepted: Grid,
    ) -> None:
        from censusgrid.config.catalogue import load_catalogue
        from censusgrid.io.csv_files import write_csv
        from censusgrid.outputs.inputs import inputs_table

        write_csv(inputs_table(uses, folders, load_catalogue(changes)), job.path(self.makes[0]))


def _use(use: Use, path: str | Path) -> Use:
    return use._replace(path=str(path))


class WriteGroups(Step):
    """List each group's counts beside those of the published grids."""

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [table("groups")] * any(map(plan.timeline.breakdowns, plan.study.years))

    def needs(self, plan: Plan) -> Needs:
        study, method = plan.study, plan.study.methods[0]
        return {
            "method": method,
            "years": [[year, census(plan, year), totals(method, year)] for year in study.years],
            "kinds": plan.timeline.kinds(),
            "variable": study.variable.tags(),
        }

    def run(
        self,
        job: Job,
        method: str,
        years: list[tuple[int, YearCounts, list[Total]]],
        kinds: dict[int, str],
        variable: dict[str, str],
    ) -> None:
        from censusgrid.io.csv_files import labelled, with_kinds, write_csv
        from censusgrid.outputs.totals import groups

        rows = labelled(with_kinds(groups(method, years), kinds), variable)
        write_csv(rows, job.path(table("groups")))


def notes_on_methods(plan: Plan) -> Needs:
    """By subject, like `notes_on_inputs`."""
    study = plan.study
    notes = {
        f"{method} in {year}" if year else method: Built(_spread_notes, totals(method, year))
        for method, year in product(study.methods, study.years)
    }
    for method in study.methods if study.covariates else []:
        notes[f"the fit of {method}"] = Built(_unlearned_notes, mapping.findings(plan, method))
    return notes


def notes_on_inputs(plan: Plan) -> Needs:
    """What was repaired, filled or left out, by subject."""
    study, notes = plan.study, Needs()

    def add(subject: str, label: object, need: object) -> None:
        notes[subject if label == EVERY else f"{subject} {label}"] = need

    for year in plan.timeline.with_counts:
        subject = f"counts of {year}" if year else "the counts"
        notes[subject] = Built(getattr, census(plan, year), "notes")
    notes["other years"] = plan.stand_ins()
    for key, folder in fetched(plan).items():
        add("the source", key, Built(_source_notes, folder))
    for label in plan.outlines:
        add("the boundaries", label, LayGrid().output(layout.UNIT_NOTES, vintage=label))
    for year in study.years if study.mask else []:
        add("the mask", plan.mask_vintage(year), Mask.of(plan, year, 0).output(layout.MASK_NOTES))
    for name, year in product(study.covariates, study.years):
        step = mapping.covariate(plan, name, year)
        add(name, getattr(step, "vintage", year), step.outputs(plan)[1])
    return notes


def _spread_notes(rows: list[Total]) -> list[str]:
    from censusgrid.outputs.summary import spread_notes

    return spread_notes(rows)


def _unlearned_notes(fits: list[Findings]) -> list[str]:
    from censusgrid.outputs.summary import unlearned_notes

    return unlearned_notes(fits)


def _source_notes(folder: Path) -> list[str]:
    from censusgrid.download.cache import notes_on

    return notes_on(folder)


class WriteTables(Step):
    """Gather what the other steps found into tidy tables and a summary."""

    makes = *map(table, TABLES), layout.SUMMARY
    local = True

    def needs(self, plan: Plan) -> Needs:
        study, notes = plan.study, notes_on_methods(plan) | notes_on_inputs(plan)
        for step in comparisons(plan):
            notes[f"the product {step.name} in {step.year}"] = step.output(layout.PRODUCT_NOTES)
        if study.sdg:
            notes["SDG 11.3.1"] = Sdg().output(layout.SDG_NOTES)
        validated = study.methods[0] in study.validated_methods()
        return {
            "scores": scores(plan),
            "totals": {each: totals(*each) for each in product(study.methods, study.years)},
            "findings": {method: mapping.findings(plan, method) for method in study.methods},
            "notes": notes,
            "kinds": plan.timeline.kinds(),
            "variable": study.variable.tags(),
            "about": (study.name, study.methods[0], plan.simulated, validated),
        }

    def run(
        self,
        job: Job,
        scores: list[list[Score]],
        totals: dict[tuple[str, int], list[Total]],
        findings: dict[str, list[Findings]],
        notes: dict[str, list[str]],
        kinds: dict[int, str],
        variable: dict[str, str],
        about: tuple[str, str, bool, bool],
    ) -> None:
        from censusgrid.core.files import replacing
        from censusgrid.io.csv_files import write_csv
        from censusgrid.outputs.summary import summarise
        from censusgrid.outputs.tables import Gathered, with_gain

        fits = {method: list(map(with_gain, each)) for method, each in findings.items()}
        found = Gathered([s for each in scores for s in each], totals, fits, notes, kinds, variable)
        for name, rows_of in TABLES.items():
            write_csv(rows_of(found), job.path(table(name)))
        name, published, simulated, validated = about
        summary = summarise(
            name, published, list(kinds), found.scores, notes, simulated, validated, kinds
        )
        with replacing(job.path(layout.SUMMARY)) as draft:
            draft.write_text(summary, encoding="utf-8")


def tables(plan: Plan) -> list[Output]:
    """With the summary, and the maps that go with tables."""
    steps = WriteTables(), ListInputs(), WriteResiduals(), WriteGroups(), WriteComparison(), Sdg()
    outputs = [output for step in steps for output in step.outputs(plan)]
    return [each for each in outputs if each.path.startswith(layout.RESULTS)]


@dataclass(frozen=True)
class WriteExports(Step):
    """Round the published grids to whole numbers, check them, and list the inhabited cells."""

    year: int
    seconds, windows_per_thread = 0.6, 3

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        patterns = [layout.WHOLE, layout.CELLS] if plan.study.exports.tables else [layout.WHOLE]
        sizes = plan.study.grid.resolutions
        return [fill(pattern, resolution=size) for pattern, size in product(patterns, sizes)]

    def needs(self, plan: Plan) -> Needs:
        exact = WriteGrids(plan.study.methods[0], self.year)
        more = {"seed": plan.study.seed, "listed": plan.study.exports.tables}
        return exact.needs(plan) | more | {"verified": exact.outputs(plan)[0]}

    def run(
        self,
        job: Job,
        partition: Partition,
        census: YearCounts,
        counts: Windowed,
        tags: dict[str, object],
        seed: int,
        listed: bool,
        verified: Path,
    ) -> None:
        from censusgrid.outputs.exports import whole_counts, write_cells, write_whole

        paths = {
            size: job.path(layout.WHOLE, resolution=size) for size in partition.grid.resolutions
        }
        whole = whole_counts(partition, census, counts, seed, job.threads)
        write_whole(partition, census, counts, whole, paths, tags, job.threads)
        for size, path in paths.items() if listed else []:
            write_cells(
                path, partition.grid, size, job.path(layout.CELLS, resolution=size), job.threads
            )


@dataclass(frozen=True)
class ExportCsv(Step):
    """Write a table of cells as CSV too."""

    year: int
    resolution: int
    makes = (layout.CELLS_CSV,)

    def needs(self, plan: Plan) -> Needs:
        return {"cells": WriteExports(self.year).output(layout.CELLS, resolution=self.resolution)}

    def run(self, job: Job, cells: Path) -> None:
        from censusgrid.outputs.exports import write_csv_copy

        write_csv_copy(cells, job.path(layout.CELLS_CSV))


def exports(plan: Plan) -> list[Output]:
    settings, grid, years = plan.study.exports, plan.grid(), plan.study.years
    steps: list[Step] = [WriteExports(year) for year in years]
    for size in grid.resolutions if settings.tables else []:
        if sum(grid.frame(each, size).cells for each in grid.windows) <= settings.csv_max_cells:
            steps += [ExportCsv(year, size) for year in years]
    return [output for step in steps for output in step.outputs(plan)]


@dataclass(frozen=True)
class WriteCoefficients(Step):
    """Map a regression's intercept and slopes."""

    method: str
    year: int
    makes = (layout.COEFFICIENTS,)
    windows_per_thread = 3

    def needs(self, plan: Plan) -> Needs:
        fit = Fit.of(plan, self.method, EVERY, plan.finest, self.year)
        tags = vars(self) | plan.tags(self.year)
        return {
            "partition": partition(plan, self.year),
            "models": fit.output(layout.MODELS),
            "tags": tags,
        }

    def run(
        self, job: Job, partition: Partition, models: dict[int, Any], tags: dict[str, object]
    ) -> None:
        from censusgrid.outputs.model_rasters import write_coefficients

        path = job.path(layout.COEFFICIENTS)
        write_coefficients(partition, models[self.year], path, tags, job.threads)


@dataclass(frozen=True)
class WriteUncorrected(Step):
    """Map a model's density as it is before kriging and correction."""

    method: str
    year: int
    makes = (layout.UNCORRECTED,)
    windows_per_thread = 3

    def needs(self, plan: Plan) -> Needs:
        return {
            "partition": partition(plan, self.year),
            "known": mapping.known_counts(plan, self.year),
            "trend": Predict.over(plan, layout.TREND, self.method, EVERY, plan.finest, self.year),
            "tags": vars(self) | plan.tags(self.year),
        }

    def run(
        self,
        job: Job,
        partition: Partition,
        known: KnownCounts,
        trend: Windowed,
        tags: dict[str, object],
    ) -> None:
        from censusgrid.allocate import habitable_count
        from censusgrid.outputs.model_rasters import write_uncorrected
        from censusgrid.validation.residuals import count_scale

        scale = count_scale(self.method, habitable_count(known.training, partition), trend)
        write_uncorrected(partition, trend, scale, job.path(layout.UNCORRECTED), tags, job.threads)


def model_rasters(plan: Plan) -> list[Output]:
    steps: list[Step] = []
    for name, year in product(plan.study.methods, plan.study.years):
        method = plan.method(name)
        steps += [WriteCoefficients(name, year)] * method.coefficients
        steps += [WriteUncorrected(name, year)] * bool(method.module and plan.study.uncorrected)
    return [output for step in steps for output in step.outputs(plan)]


class WriteReport(Step):
    """Show the study on one page, and write its figures for print."""

    makes = layout.REPORT, layout.FIGURES_LIST

    def needs(self, plan: Plan) -> Needs:
        study, timeline, last = plan.study, plan.timeline, plan.study.years[-1]
        maps = list(product(study.methods, study.years))

        def census_year(year: int) -> Built:
            scored = ScoreCensus(study.methods[0], year).output(layout.CENSUS_SCORES)
            parts = census(plan, year), units(plan, layout.POLYGONS, year), partition(plan, year)
            return Built(_census_year, *parts, scored if year in timeline.counted else [])

        fields = {
            "contents": Built(_contents, CONTENTS),
            "simulated": plan.simulated,
            "grid": GRID,
            "grids": {each: list(grids(plan, *each).values()) for each in maps},
            "censuses": {year: census_year(year) for year in study.years},
            "covariates": mapping.predictors(plan, last),
            # Every tile finds the same one.
            "variograms": {
                (method, year, size): Krige(method, EVERY, size, year, 0).output(layout.VARIOGRAM)
                for method, year in maps
                for size in plan.resolutions_of(method)
                if plan.method(method).residuals
            },
            "tables": {Path(e.path).stem: e for e in tables(plan) if e.path.endswith(".csv")},
            "validated": study.validated_methods(),
            "estimated": {year: each.censuses for year, each in timeline.estimates.items()},
            "count_notes": {
                year: Built(getattr, census(plan, year), "notes") for year in timeline.with_counts
            },
            "differences": {
                (step.name, step.year): step.output(layout.DIFFERENCES_LIST)
                for step in comparisons(plan)
            },
            "sdg_cells": Sdg().output(layout.SDG_CELL_RASTER) if study.sdg else None,
            "built_years": study.sdg.built_period(study.covariates, study.years)
            if study.sdg
            else (),
            "coefficients": {
                method: WriteCoefficients(method, last).output(layout.COEFFICIENTS)
                for method in study.methods
                if plan.method(method).coefficients
            },
        }
        return {"results": Built(_results, fields)}

    def run(self, job: Job, results: Results) -> None:
        from censusgrid.report.page import write_report

        with job.adding_to(layout.FIGURES, layout.FIGURES_LIST) as figures:
            write_report(results, job.path(layout.REPORT), figures)


def _contents(path: Path) -> object:
    from censusgrid.io.contents import Contents

    return Contents.load(path)


def _census_year(
    counts: YearCounts, polygons: Polygons, partition: Partition, scores: list[Score]
) -> CensusYear:
    from censusgrid.report.map_data import CensusYear

    finest = (score.estimates for score in scores if score.resolution == partition.grid.finest)
    held_out = next((estimates for estimates in finest if estimates is not None), None)
    return CensusYear(counts, polygons, partition, held_out)


def _results(fields: dict[str, Any]) -> Results:
    from censusgrid.report.results import Results

    return Results(**fields)


class WriteBundle(Step):
    """Zip the results of the study as it now stands, with what a data repository needs."""

    seconds = 2

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [plan.bundle()]

    def needs(self, plan: Plan) -> Needs:
        from censusgrid.config.portable import Portable

        portable = Portable(plan.study)
        page, figures = WriteReport().outputs(plan)
        files = [CONTENTS, page, *all_grids(plan), *tables(plan), *model_rasters(plan)]
        differences = [step.output(layout.DIFFERENCES_LIST) for step in comparisons(plan)]
        return {
            "files": [files, figures, *differences, exports(plan) * plan.study.exports.always],
            "settings": portable.settings(),
            "private_words": portable.private_words(),
            "simulated": plan.simulated,
            "bundle": plan.bundle(),
        }

    def run(
        self,
        job: Job,
        files: list[list[Path]],
        settings: dict[str, Any],
        private_words: dict[str, str],
        simulated: bool,
        bundle: str,
    ) -> None:
        from censusgrid.bundle.archive import members_of, write_archive

        listed = [file for each in files for file in each]
        members = members_of(job.path(layout.RESULTS), listed, settings, simulated, private_words)
        write_archive(members, job.path(bundle))
