"""Which files each job of a study reads. The rule files stay declarative by asking here."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from censusgrid.config.fields import Section, nearest_year, order_of
from censusgrid.config.lineage import calendars, reads_counts
from censusgrid.config.study import Study
from censusgrid.core.grid import Grid
from censusgrid.fit.registry import METHODS
from censusgrid.retrieve.formats import with_sidecars
from censusgrid.workflow import paths
from censusgrid.workflow.fingerprint import file_stamps
from censusgrid.workflow.job import keyed
from censusgrid.workflow.paths import EVERY, fill

Inputs = dict[str, str | list[str]]

_LONGEST_FILE_STEM = 50


def vintage(section: Section | None, year: int) -> str:
    """Years of one vintage share whatever is built from the section."""
    dates = section.dates() if section else set()
    return str(nearest_year(dates, year)) if dates else EVERY


def covariate_vintage(study: Study, name: str, year: int) -> str:
    """Where its files are given for different years, each year may combine them differently."""
    dates, *others = calendars(study.covariates, name) or [frozenset[int]()]
    return str(year if others else nearest_year(set(dates), year)) if dates else EVERY


def input_vintages(study: Study, name: str, label: str) -> dict[str, str]:
    """The covariates that one is derived from, each with its vintage."""
    return {
        each: label if label == EVERY else covariate_vintage(study, each, int(label))
        for each in study.covariates[name].inputs()
    }


def _files(sections: Iterable[Section | None]) -> list[str]:
    return [path for section in sections if section for path in section.files()]


def of_vintage(section: Any, label: str) -> Any:
    return section if label == EVERY else section.at(int(label))


@dataclass(frozen=True)
class Step:
    """One method at one resolution, on the whole census or on one fold."""

    method: str
    fold: str
    resolution: int

    @classmethod
    def of(cls, wildcards: Any) -> "Step":
        return cls(wildcards.method, wildcards.fold, int(wildcards.resolution))

    def path(self, pattern: str, **values: object) -> str:
        return fill(pattern, **vars(self), **values)


@dataclass(frozen=True)
class Plan:
    study: Study
    grid: Callable[[], Grid]
    """Available once the checkpoint has run."""
    simulated: bool = False
    """Whether a rule makes the raw files."""

    def raw(self, *sections: Section | None) -> list[str]:
        """The user's own files, and the folders that downloads fill."""
        orders = dict.fromkeys(filter(None, map(order_of, _files(sections))))
        return self.own(*sections) + [fill(paths.FETCHED_FILES, order=key) for key in orders]

    def own(self, *sections: Section | None) -> list[str]:
        # Snakemake cannot escape a brace in a path, so only `stamps` tracks such files.
        return [path for path in self._own(sections) if "{" not in path]

    def stamps(self, *sections: Section | None) -> list[str]:
        return [] if self.simulated else file_stamps(self._own(sections))

    def _own(self, sections: Iterable[Section | None]) -> list[str]:
        files = [path for path in _files(sections) if not order_of(path)]
        return list(map(os.path.relpath, files)) if self.simulated else with_sidecars(files)

    def tags(self, year: int | str | None = None) -> dict[str, str]:
        """What every raster of counts says of itself."""
        tags = self.study.variable.tags() | ({"note": "simulated data"} if self.simulated else {})
        return tags if year is None else tags | self.study.timeline.tags(int(year))

    def contents(self) -> dict[str, Any]:
        """The fields of `study.json`."""
        listed = self.study.model_dump(include={"name", "variable", "methods", "years"})
        timeline = self.study.timeline
        return listed | {
            "resolutions": self.study.grid.resolutions,
            "counts": {str(year): kind for year, kind in timeline.kinds().items()},
            "breakdowns": {str(year): timeline.breakdowns(year) for year in timeline.years},
        }

    def bundle(self) -> str:
        """The study's name is free text, which must not lead out of the folder."""
        stem = re.sub(r"[^\w-]+", "_", self.study.name).strip("_-")[:_LONGEST_FILE_STEM]
        return fill(paths.BUNDLE, name=stem or "study")

    def mask(self, wildcards: Any) -> Section | None:
        return self.study.mask and of_vintage(self.study.mask, wildcards.mask)

    def covariate(self, wildcards: Any) -> Section:
        """Showing it to the methods, or hiding it, does not rebuild it."""
        spec = self.study.covariates[wildcards.name].model_copy(update={"intermediate": False})
        return of_vintage(spec, wildcards.get("vintage", EVERY))

    def covariate_inputs(self, wildcards: Any) -> list[str]:
        labels = input_vintages(self.study, wildcards.name, wildcards.vintage)
        return [fill(paths.COVARIATE, name=name, vintage=label) for name, label in labels.items()]

    def reference(self, wildcards: Any) -> Section:
        return self.study.reference[wildcards.name].at(int(wildcards.year))

    def training_grid(self, wildcards: Any) -> Section | None:
        return self.study.training_grid_of(wildcards.method, wildcards.years)

    def unit_vintage(self, year: int | str) -> str:
        return vintage(self._outline, self.study.timeline.units_year(int(year)))

    def unit_vintages(self) -> list[str]:
        """Of every census, so that the grid does not depend on which years are mapped."""
        return sorted({vintage(self._outline, year) for year in self.study.census.years})

    @cached_property
    def _outline(self) -> Section:
        return self.study.census.outline()

    def units(self, pattern: str, year: int | str) -> str:
        return fill(pattern, vintage=self.unit_vintage(year))

    def tiled(self, pattern: str, tile: str | None = None) -> list[str]:
        """One tile's file, or every tile's."""
        tiles = range(len(self.grid().tiles)) if tile is None else [tile]
        return [fill(pattern, tile=each) for each in tiles]

    def cuts(self) -> list[str]:
        patterns = (fill(paths.CUT, vintage=label) for label in self.unit_vintages())
        return [file for pattern in patterns for file in self.tiled(pattern)]

    def land(self, year: int | str, tile: str | None = None) -> Inputs:
        pieces = fill(self.units(paths.PIECES, year), mask=vintage(self.study.mask, int(year)))
        return {"grid": paths.GRID, keyed("pieces", year): self.tiled(pieces, tile)}

    def covariates(self, year: int | str) -> list[str]:
        """All that can be built without the counts."""
        return [
            self._covariate_file(name, year, EVERY)
            for name, spec in sorted(self.study.covariates.items())
            if not reads_counts(spec)
        ]

    def predictors(self, year: int | str, fold: str) -> list[str]:
        """The covariates that methods see."""
        return [
            self._covariate_file(name, year, fold)
            for name, spec in sorted(self.study.covariates.items())
            if not spec.intermediate
        ]

    def summaries(self, year: int | str, fold: str, tile: str | None) -> list[str]:
        """Folds share them unless a predictor comes from the counts."""
        shared = self.predictors(year, fold) == self.predictors(year, EVERY)
        return self.tiled(fill(paths.SUMMARIES, year=year, fold=EVERY if shared else fold), tile)

    def _covariate_file(self, name: str, year: int | str, fold: str) -> str:
        if reads_counts(self.study.covariates[name]):
            return fill(paths.FROM_COUNTS, name=name, fold=fold, year=year)
        label = covariate_vintage(self.study, name, int(year))
        return fill(paths.COVARIATE, name=name, vintage=label)

    def before(self, step: Step) -> Step | None:
        steps = METHODS[step.method].steps(self.study.grid.resolutions)
        index = steps.index(step.resolution)
        return Step(step.method, step.fold, steps[index - 1]) if index else None

    def last_step(self, method: str, fold: str = EVERY) -> Step:
        return Step(method, fold, self.study.grid.resolutions[-1])

    def finest(self, pattern: str, method: str, year: int | str, fold: str = EVERY) -> list[str]:
        """Every tile's file of a method's last step."""
        return self.tiled(self.last_step(method, fold).path(pattern, year=year))

    def grids(self, method: str, year: int | str) -> list[str]:
        return [
            fill(paths.POPULATION, method=method, year=year, resolution=size)
            for size in self.study.grid.resolutions
        ]

    def findings(self, method: str) -> list[str]:
        sizes = METHODS[method].steps(self.study.grid.resolutions) if METHODS[method].module else []
        steps = product(self.study.timeline.counted, (Step(method, EVERY, size) for size in sizes))
        return list(dict.fromkeys(self.fitted(step, paths.FINDINGS, year) for year, step in steps))

    def fitted(self, step: Step, pattern: str, year: int | str) -> str:
        """Unless a method pools the years, a change to one leaves the others' fits alone."""
        pooled = getattr(self.study.settings_of(step.method), "pool_years", False)
        joins = pooled and int(year) in self.study.timeline.counted
        return step.path(pattern, years=EVERY if joins else year)

    def fitted_years(self, wildcards: Any) -> list[int]:
        pooled = wildcards.years == EVERY
        return self.study.timeline.counted if pooled else [int(wildcards.years)]

    def folds(self, method: str) -> list[int]:
        validated = method in self.study.validated_methods()
        return list(range(self.study.validation.folds)) if validated else []


def any_key_of(orders: Mapping[str, Section], kind: type) -> str:
    """A wildcard constraint, which matches nothing if there is no such order."""
    keys = [re.escape(key) for key, order in orders.items() if isinstance(order, kind)]
    return "|".join(keys) or "(?!)"


def settings(section: Section | None) -> str:
    """As text, since Snakemake tracks only params of built-in types."""
    return section.model_dump_json() if section else ""
