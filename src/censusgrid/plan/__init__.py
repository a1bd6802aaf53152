"""A study resolved year by year: which edition of each input a year uses, and which fit."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from censusgrid import layout
from censusgrid.config.derived import calendars
from censusgrid.config.fields import Section, nearest_year
from censusgrid.config.methods import ESTIMATOR, METHODS, Method, Neural
from censusgrid.core.grid import Grid
from censusgrid.layout import EVERY
from censusgrid.plan.timeline import Resolved, Timeline

_LONGEST_FILE_STEM = 50


def vintage(section: Section | None, year: int) -> str:
    """Years of one vintage share whatever is built from the section."""
    dates = section.dates() if section else set()
    return str(nearest_year(dates, year)) if dates else EVERY


def of_vintage(section: Any, label: str) -> Any:
    return section if label == EVERY else section.at(int(label))


@dataclass(frozen=True)
class Plan:
    study: Resolved
    grid: Callable[[], Grid]
    """It follows from the boundaries, so it is known only once the first step has run."""
    simulated: bool = False
    """Whether a step makes the raw files."""
    window_cells: int | None = None
    """The edge of a window, where it is not the default."""
    own_methods: Mapping[str, tuple[Method, Any]] = field(default_factory=dict)
    """Methods that a caller has brought, each with what its fit receives as settings."""

    @property
    def years(self) -> list[int]:
        """Those that are mapped."""
        return self.study.years

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.years, self.study.census)

    @property
    def finest(self) -> int:
        return self.study.grid.resolutions[-1]

    def method(self, name: str) -> Method:
        return self.own_methods[name][0] if name in self.own_methods else METHODS[name]

    def settings_of(self, name: str) -> Any:
        own = self.own_methods.get(name)
        return own[1] if own else self.study.settings_of(name)

    def resolutions_of(self, name: str) -> list[int]:
        """Those at which the method fits and corrects, from coarse to fine."""
        return self.method(name).steps(self.study.grid.resolutions)

    def fitted_with(self, name: str, fold: str, year: int) -> str:
        """Unless a method pools the years, a change to one leaves the others' fits alone."""
        # Where units were redrawn, one year's counts would tell what a fold hides in another.
        leaks = fold != EVERY and len(self.outlines) > 1
        pooled = self._pools(name) and not leaks
        shared = pooled and self.model_year(name, year) in self.timeline.counted
        return EVERY if shared else str(year)

    def model_year(self, name: str, year: int) -> int:
        """A year between censuses takes the model that they share, if it needs no residuals."""
        counted, method = self.timeline.counted, self.method(name)
        shares = self._pools(name) and not method.stepwise
        between = year in self.timeline.estimates
        return nearest_year(set(counted), year) if shares and between and counted else year

    def _pools(self, name: str) -> bool:
        settings = self.settings_of(name)
        if isinstance(settings, Neural) and self.study.training_grid:
            # Another year's grid could teach the cells on which this year is scored.
            return False
        return self.method(name) == ESTIMATOR or getattr(settings, "pool_years", False)

    def folds(self, name: str) -> list[str]:
        validated = name in self.study.validated_methods()
        return [str(fold) for fold in range(self.study.validation.folds * validated)]

    def tiles(self) -> range:
        return range(len(self.grid().tiles))

    @cached_property
    def outlines(self) -> dict[str, Any]:
        """The boundaries of every census, so that the grid does not depend on the years mapped."""
        labels = sorted({vintage(self._outline, year) for year in self.study.census.years})
        return {label: of_vintage(self._outline, label) for label in labels}

    @cached_property
    def _outline(self) -> Section:
        return self.study.census.outline()

    def unit_vintage(self, year: int) -> str:
        return vintage(self._outline, self.timeline.units_year(year))

    def mask_vintage(self, year: int) -> str:
        return vintage(self.study.mask, year)

    def mask(self, label: str) -> Section | None:
        return self.study.mask and of_vintage(self.study.mask, label)

    def covariate_vintage(self, name: str, year: int) -> str:
        """Where its files are given for different years, each year may combine them differently."""
        dates, *others = calendars(self.study.covariates, name) or [frozenset[int]()]
        return str(year if others else nearest_year(set(dates), year)) if dates else EVERY

    def input_vintages(self, name: str, label: str) -> dict[str, str]:
        """The covariates that one is derived from, each with its vintage."""
        return {
            each: label if label == EVERY else self.covariate_vintage(each, int(label))
            for each in self.study.covariates[name].inputs()
        }

    def covariate(self, name: str, label: str) -> Section:
        """Showing it to the methods, or hiding it, does not rebuild it."""
        spec = self.study.covariates[name].model_copy(update={"intermediate": False})
        return of_vintage(spec, label)

    def reads_counts(self, name: str) -> bool:
        return self.study.covariates[name].kind == "density_type"

    def references(self, year: int) -> dict[str, Section]:
        return {n: each.at(year) for n, each in self.study.reference.items() if each.covers(year)}

    def training_grid(self, method: str, year: str) -> Section | None:
        grid, learns = self.study.training_grid, isinstance(self.settings_of(method), Neural)
        return grid.at(int(year)) if grid and learns else None

    def taught_by(self, year: int) -> Section | None:
        """The year's training grid, if any of the methods learns from it."""
        grids = (self.training_grid(method, str(year)) for method in self.study.methods)
        return next(filter(None, grids), None)

    @cached_property
    def downloads(self) -> Mapping[str, Any]:
        """All that the study downloads, by key."""
        study = self.study
        layers = [study.census, study.mask, study.training_grid, *study.covariates.values()]
        found = self.downloads_of(*filter(None, layers), *study.compare.values())
        scored = (each for year in self.years for each in self.references(year).values())
        return found | self._downloads(scored)

    def downloads_of(self, *sections: Section) -> dict[str, Any]:
        """What the study's years need of these sections' downloads."""
        census, timeline = self.study.census, self.timeline
        remote = [each for each in sections if each.download_keys()]
        used = [each.at(year) for each in remote for year in timeline.modelled]
        if census in remote:
            used += [*map(census.at, timeline.read), *self.outlines.values()]
        return self._downloads(used)

    def _downloads(self, sections: Iterable[Section]) -> dict[str, Any]:
        return {key: self.study.download(key) for each in sections for key in each.download_keys()}

    def stand_ins(self) -> list[str]:
        """Says where a layer of another year is used, and which years a long reference lacks."""
        study = self.study
        layers = [("mask", study.mask), *study.covariates.items()]
        uses = [("boundaries", self._outline, year) for year in self.timeline.counted]
        for name, layer in [*layers, ("training_grid", study.training_grid)]:
            uses += [(name, layer, year) for year in self.years if layer]
        return [
            f"{year} uses {name} of {vintage(layer, year)}"
            for name, layer, year in uses
            if layer.dates() and year not in layer.dates()
        ] + [
            f"{year} is not scored against {name}, whose table lacks that year"
            for name, reference in study.reference.items()
            for year in self.years
            if reference.kind == "units" and reference.counts.year and not reference.covers(year)
        ]

    def tags(self, year: int | None = None) -> dict[str, str]:
        """What every raster of counts says of itself."""
        tags = self.study.variable.tags() | ({"note": "simulated data"} if self.simulated else {})
        return tags if year is None else tags | self.timeline.tags(year)

    def contents(self) -> dict[str, Any]:
        """The fields of `study.json`."""
        listed = self.study.model_dump(include={"name", "variable", "methods", "years"})
        timeline = self.timeline
        return listed | {
            "resolutions": self.study.grid.resolutions,
            "counts": {str(year): kind for year, kind in timeline.kinds().items()},
            "breakdowns": {str(year): timeline.breakdowns(year) for year in timeline.years},
        }

    def bundle(self) -> str:
        """The study's name is free text, which must not lead out of the folder."""
        stem = re.sub(r"[^\w-]+", "_", self.study.name).strip("_-")[:_LONGEST_FILE_STEM]
        return layout.fill(layout.BUNDLE, name=stem or "study")
