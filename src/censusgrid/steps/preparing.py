"""From raw files to what methods learn from: the grid, pieces, counts, folds and covariates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from censusgrid import layout
from censusgrid.layout import EVERY, fill
from censusgrid.steps.graph import Built, Job, Needs, Output, OwnFile, Step

if TYPE_CHECKING:
    import pandas as pd

    from censusgrid.census.pieces import Partition
    from censusgrid.census.polygons import Polygons
    from censusgrid.census.zones import Hierarchy, YearCounts
    from censusgrid.config import catalogue, covariates, downloads, sources
    from censusgrid.config.census import Census, GridSettings, Outline
    from censusgrid.config.fields import Section
    from censusgrid.core.grid import Grid
    from censusgrid.core.store import Windowed
    from censusgrid.download.cache import Cache
    from censusgrid.plan import Plan


class Simulate(Step):
    """Write the raw files of the simulated city."""

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        files = plan.study.own_files() if plan.simulated else []
        return [f"{layout.DEMO}/{Path(path).name}" for path in files]

    def needs(self, plan: Plan) -> Needs:
        return {"files": self.patterns(plan)}

    def run(self, job: Job, files: list[str]) -> None:
        from censusgrid.demo.city import write_city
        from censusgrid.errors import InputError, listing

        write_city(job.path(layout.DEMO))
        if absent := [Path(each).name for each in files if not job.path(each).exists()]:
            raise InputError(f"The simulated city has no file {listing(absent)}.")


@dataclass(frozen=True)
class Download(Step):
    """Get the files of one `url` from the mirror, the cache or the web, and unpack them."""

    key: str
    # A cluster's nodes seldom reach the internet.
    local = True

    @classmethod
    def choices(cls, plan: Plan) -> dict[str, list[Any]]:
        return {"key": [key for key in plan.downloads if type(fetching(plan, key)) is cls]}

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        return [layout.FETCHED_FILES] if cls.choices(plan)["key"] else []

    def needs(self, plan: Plan) -> Needs:
        return {"download": plan.downloads[self.key].model_copy(update={"licence": None})}

    def is_current(self, plan: Plan, folder: Path) -> bool:
        from censusgrid.download.files import is_current

        fetched = folder / self.output(layout.FETCHED_FILES).path
        return is_current(plan.downloads[self.key], fetched, _shared_cache())

    def run(self, job: Job, download: downloads.Download) -> None:
        from censusgrid.download.cache import Cache
        from censusgrid.download.files import fetch_download

        fetch_download(download, job.path(layout.FETCHED_FILES), Cache.from_environment())


@cache
def _shared_cache() -> Cache:
    """It remembers which hosts do not answer, so that an offline start waits for each once."""
    from censusgrid.download.cache import Cache

    return Cache.from_environment()


class Extract(Download):
    """Get one year of a catalogued product for the study area."""

    def needs(self, plan: Plan) -> Needs:
        units = [LayGrid().output(layout.POLYGONS, vintage=label) for label in plan.outlines]
        return super().needs(plan) | {"grid": GRID, "units": units}

    def run(self, job: Job, download: catalogue.Extract, grid: Grid, units: list[Polygons]) -> None:  # type: ignore[override]
        import numpy as np

        from censusgrid.download.area import Area
        from censusgrid.download.cache import Cache
        from censusgrid.download.extracts import fetch_extract

        area = Area.of(grid, np.concatenate([each.shapes for each in units]))
        fetch_extract(download, area, job.path(layout.FETCHED_FILES), Cache.from_environment())


def fetching(plan: Plan, key: str) -> Download:
    return Download(key) if hasattr(plan.downloads[key], "urls") else Extract(key)


def fetched(plan: Plan, *sections: Section) -> dict[str, Output]:
    """The folder of each download of these sections, or of the whole study."""
    keys = (
        [key for each in sections for key in each.download_keys()] if sections else plan.downloads
    )
    return {key: fetching(plan, key).output(layout.FETCHED_FILES) for key in keys}


def own_file(plan: Plan, path: str) -> Output | OwnFile:
    if plan.simulated:
        return Simulate().output(f"{layout.DEMO}/{Path(path).name}")
    return OwnFile(path)


def reading(plan: Plan, section: Section | None) -> Built | None:
    """One year's settings, whose files the step reads."""
    if section is None:
        return None
    if section.dates():
        raise TypeError(f"{type(section).__name__} still has years: choose one with .at(year)")
    own = [own_file(plan, path) for path in section.own_files()]
    return Built(_located, section, fetched(plan, section), own)


def _located(section: Section, folders: Mapping[str, Path], _: object) -> Section:
    return section.located(folders)


class LayGrid(Step):
    """Read the boundaries, and lay the grid and its tiles over them."""

    _PER_VINTAGE = layout.POLYGONS, layout.HIERARCHY, layout.ATTRIBUTES, layout.UNIT_NOTES

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        dated = product(cls._PER_VINTAGE, plan.outlines)
        return [layout.GRID, *(fill(pattern, vintage=label) for pattern, label in dated)]

    def needs(self, plan: Plan) -> Needs:
        outlines = {label: reading(plan, each) for label, each in plan.outlines.items()}
        return {"outlines": outlines, "settings": plan.study.grid, "edge": plan.window_cells}

    def run(
        self, job: Job, outlines: dict[str, Outline], settings: GridSettings, edge: int | None
    ) -> None:
        import numpy as np
        import pandas as pd

        from censusgrid.census.boundaries import build_units, read_rows
        from censusgrid.census.lattice import choose_crs, lay_grid

        tables = {label: read_rows(outline) for label, outline in outlines.items()}
        crs, shapes = choose_crs(settings, list(tables.values())), []
        for label, rows in tables.items():
            units = build_units(rows, outlines[label], crs, job.threads)
            shapes.append(units.polygons.shapes)
            attributes = pd.DataFrame(rows.drop(columns=rows.geometry.name))
            made = units.polygons, units.hierarchy, attributes, units.notes
            for pattern, value in zip(self._PER_VINTAGE, made, strict=True):
                job.keep(pattern, value, vintage=label)
        job.keep(layout.GRID, lay_grid(np.concatenate(shapes), crs, settings, edge))


GRID = LayGrid().output(layout.GRID)


def units(plan: Plan, pattern: str, year: int) -> Output:
    """Something of the year's boundaries."""
    return LayGrid().output(pattern, vintage=plan.unit_vintage(year))


def tiled(outputs: list[Output]) -> Built:
    """The windows of several tiles as one mapping."""
    return Built(_joined, outputs)


def _joined(tiles: list[Windowed]) -> Windowed:
    return {window: arrays for tile in tiles for window, arrays in tile.items()}


@dataclass(frozen=True)
class Cut(Step):
    """Cut the units into pieces along the finest cells."""

    vintage: str
    tile: int
    makes = (layout.CUT,)

    def needs(self, plan: Plan) -> Needs:
        return {"grid": GRID, "polygons": LayGrid().output(layout.POLYGONS, vintage=self.vintage)}

    def run(self, job: Job, grid: Grid, polygons: Polygons) -> None:
        from censusgrid.census.cutting import cut
        from censusgrid.core.threads import Lazy

        pieces = Lazy(lambda window: cut(polygons, grid.frame(window)), grid.tiles[self.tile])
        job.keep(layout.CUT, pieces)


def cuts(plan: Plan) -> list[Output]:
    """Together they cover the study area of every year."""
    return [Cut(*each).output(layout.CUT) for each in product(plan.outlines, plan.tiles())]


@dataclass(frozen=True)
class Mask(Step):
    """Give each piece its habitable area, and group the pieces at every resolution."""

    vintage: str
    mask: str
    tile: int
    makes = layout.PIECES, layout.MASK_NOTES
    seconds, windows_per_thread = 1, 16

    @classmethod
    def of(cls, plan: Plan, year: int, tile: int) -> Mask:
        return cls(plan.unit_vintage(year), plan.mask_vintage(year), tile)

    def needs(self, plan: Plan) -> Needs:
        cut = Cut(self.vintage, self.tile)
        mask = reading(plan, plan.mask(self.mask))
        return cut.needs(plan) | {"cut": cut.output(layout.CUT), "mask": mask}

    def run(
        self, job: Job, grid: Grid, polygons: Polygons, cut: Windowed, mask: sources.Mask | None
    ) -> None:
        from censusgrid.census.cutting import nest, open_mask
        from censusgrid.core.threads import Lazy

        windows = grid.tiles[self.tile]
        habitable, notes = open_mask(mask, grid, polygons, windows) if mask else (None, [])
        pieces = Lazy(lambda window: nest(grid, window, dict(cut[window]), habitable), windows)
        job.keep(layout.PIECES, pieces)
        job.keep(layout.MASK_NOTES, notes)


def partition(plan: Plan, year: int, tile: int | None = None) -> Built:
    """The year's pieces, in one tile or in all."""
    tiles = plan.tiles() if tile is None else [tile]
    return Built(
        _partition, GRID, [Mask.of(plan, year, each).output(layout.PIECES) for each in tiles]
    )


def _partition(grid: Grid, tiles: list[Windowed]) -> Partition:
    from censusgrid.census.pieces import Partition

    return Partition(grid, _joined(tiles))


@dataclass(frozen=True)
class Counts(Step):
    """Join one year's counts to its units, and check that the levels agree."""

    year: int
    makes = layout.CENSUS, fill(layout.KNOWN_COUNTS, fold=EVERY)
    # Most mistakes are in the tables, so they are read before the long steps.
    priority = 10

    @classmethod
    def choices(cls, plan: Plan) -> dict[str, list[Any]]:
        return {"year": plan.timeline.read}

    def needs(self, plan: Plan) -> Needs:
        census = plan.study.census.at(self.year).model_copy(update={"boundaries": []})
        return {
            "census": reading(plan, census),
            "hierarchy": units(plan, layout.HIERARCHY, self.year),
            "rows": units(plan, layout.ATTRIBUTES, self.year),
            "control": plan.study.control,
        }

    def run(
        self,
        job: Job,
        census: Census,
        hierarchy: Hierarchy,
        rows: pd.DataFrame,
        control: str | None,
    ) -> None:
        from censusgrid.census.counts import read_year

        counts = job.keep(layout.CENSUS, read_year(census, self.year, hierarchy, rows, control))
        job.keep(layout.KNOWN_COUNTS, counts.known_counts(), fold=EVERY)


class HideCounts(Step):
    """Merge zones for validation, so that each fold's finer counts are unknown in every year."""

    @classmethod
    def patterns(cls, plan: Plan) -> list[str]:
        folds = range(plan.study.validation.folds)
        patterns = [layout.FOLDS, *(fill(layout.KNOWN_COUNTS, fold=fold) for fold in folds)]
        return [fill(each, year=year) for each in patterns for year in plan.timeline.counted]

    def needs(self, plan: Plan) -> Needs:
        years = plan.timeline.counted
        return {
            "censuses": {year: Counts(year).output(layout.CENSUS) for year in years},
            "polygons": {year: units(plan, layout.POLYGONS, year) for year in years},
            "folds": plan.study.validation.folds,
            "seed": plan.study.seed,
        }

    def run(
        self,
        job: Job,
        censuses: dict[int, YearCounts],
        polygons: dict[int, Polygons],
        folds: int,
        seed: int,
    ) -> None:
        from censusgrid.validation.folds import assign_folds

        for year, assigned in assign_folds(censuses, polygons, folds, seed).items():
            job.keep(layout.FOLDS, assigned, year=year)
            for fold in range(folds):
                job.keep(layout.KNOWN_COUNTS, assigned.known_without(fold), year=year, fold=fold)


@dataclass(frozen=True)
class Covariate(Step):
    """Bring one raw layer onto the finest grid, or derive one from others."""

    name: str
    vintage: str
    makes = layout.COVARIATE, layout.COVARIATE_NOTES
    seconds, windows_per_thread = 2, 16

    @classmethod
    def of(cls, plan: Plan, name: str, year: int) -> Covariate:
        return cls(name, plan.covariate_vintage(name, year))

    def needs(self, plan: Plan) -> Needs:
        labels = plan.input_vintages(self.name, self.vintage)
        inputs = [Covariate(*each).output(layout.COVARIATE) for each in labels.items()]
        return {
            "spec": reading(plan, plan.covariate(self.name, self.vintage)),
            "grid": GRID,
            "cuts": cuts(plan),
            "given": [stack(inputs)] if inputs else [],
        }

    def modules(self, plan: Plan) -> list[str]:
        from censusgrid.config.covariates import module_of

        return [module_of(plan.study.covariates[self.name].at(plan.study.years[-1]))]

    def run(
        self,
        job: Job,
        spec: covariates.Covariate,
        grid: Grid,
        cuts: list[Windowed],
        given: list[object],
    ) -> None:
        from censusgrid.covariates.build import build_covariate
        from censusgrid.covariates.stack import LayersInFile, LayersInMemory

        raster, notes = self.makes
        layers = (
            job.keep(raster, LayersInMemory()) if job.in_memory else LayersInFile(job.path(raster))
        )
        job.keep(notes, build_covariate(self.name, spec, grid, cuts, layers, job.threads, given))


def stack(rasters: list[Output]) -> Built:
    return Built(_stack, rasters)


def _stack(rasters: list[Path]) -> object:
    from censusgrid.covariates.stack import Stack

    return Stack(rasters)
