"""`censusgrid check`: find a study's mistakes, and list its downloads, before anything long."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np

from censusgrid import layout
from censusgrid.config.assessment import UnitsReference
from censusgrid.config.catalogue import Extract, load_catalogue
from censusgrid.config.covariates import (
    BuildingsCovariate,
    Classified,
    DensityCovariate,
    DistanceCovariate,
)
from censusgrid.config.downloads import Download
from censusgrid.config.fields import Section, download_key, nearest_year
from censusgrid.config.sources import Mask, Source
from censusgrid.config.study import Study
from censusgrid.core.coverage import Shapes
from censusgrid.core.formats import check_exist, is_vector
from censusgrid.core.grid import Grid
from censusgrid.download.area import Area
from censusgrid.download.cache import Cache
from censusgrid.download.extracts import availability
from censusgrid.download.files import at_hand, fetch_download, remotes_of
from censusgrid.errors import InputError, listing
from censusgrid.io.features import Selection
from censusgrid.io.labels import column
from censusgrid.io.rasters import open_scenes
from censusgrid.io.vectors import read_batches
from censusgrid.layout import FETCHED_FILES, fill
from censusgrid.pipeline import Prepared
from censusgrid.plan import Plan
from censusgrid.steps.preparing import GRID, Counts, LayGrid

_OnlyVectors = DensityCovariate | DistanceCovariate | BuildingsCovariate
S = TypeVar("S", bound=Section)


def check(
    study: Study, online: bool, whole_catalogue: bool = False, say: Callable[[str], None] = print
) -> int:
    """Returns the number of problems. `online` asks the servers, and gets the census files."""
    if study.simulated:
        raise InputError("A simulated study has no files to check: `censusgrid run` makes them.")
    with tempfile.TemporaryDirectory() as scratch:
        plan = Prepared(study, Path(scratch)).plan
        checks = _Checks(plan, Cache.from_environment(online), Path(scratch), say)
        laid = checks.census()
        area = Area.of(*laid) if laid else None
        if laid:
            checks.layers(laid[0])
        downloads = dict(plan.downloads)
        if whole_catalogue:
            downloads |= _one_year_of_each(plan.study)
        for key, download in downloads.items():
            with checks.about(key):
                say(f"{key}: {availability(download, area, checks.cache)}")
    for year, estimate in plan.timeline.estimates.items():
        say(f"note: {year} is {estimate.kind} from {listing(estimate.censuses)}")
    for remark in plan.stand_ins():
        say(f"note: {remark}")
    return checks.problems


class _Checks:
    def __init__(self, plan: Plan, cache: Cache, run: Path, say: Callable[[str], None]) -> None:
        self.plan, self.study, self.cache, self.run, self._say = plan, plan.study, cache, run, say
        self.problems = 0

    def say(self, text: str) -> None:
        """The scratch folder is gone by the time the user reads this."""
        self._say(text.replace(f"{self.run}/", ""))

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += 1
            self.say(f"PROBLEM in {subject}: {error}")

    def census(self) -> tuple[Grid, Shapes] | None:
        study, laid = self.study, None
        with self.about("census"):
            if not self._gather(study.census, may_download=self.cache.online):
                self.say("census: not read, as it is yet to be downloaded. --online does so.")
                return None
            census = located(study.census, self.run)
            steps = Prepared(study.model_copy(update={"census": census}), self.run)
            grid = steps.get(GRID)
            units = [
                LayGrid().output(layout.POLYGONS, vintage=each) for each in steps.plan.outlines
            ]
            laid = grid, np.concatenate([each.shapes for each in steps.get(units)])
            cells = sum(grid.frame(window).cells for window in grid.windows)
            self.say(f"grid: {cells:,} cells of {grid.finest} m")
            for year in self.plan.timeline.read:
                with self.about(f"the counts of {year}"):
                    counts = steps.get(Counts(year).output(layout.CENSUS))
                    tiers = (f"{len(tier.ids):,} of {tier.name}" for tier in counts.hierarchy.tiers)
                    lines = [f"counts {year}: {', '.join(tiers)}", *dict.fromkeys(counts.notes)]
                    self.say("\n  ".join(lines))
        return laid

    def layers(self, grid: Grid) -> None:
        study = self.study
        layers: dict[str, Section | None] = {"mask": study.mask}
        layers |= {"training_grid": study.training_grid}
        layers |= {f"covariates.{name}": each for name, each in study.covariates.items()}
        layers |= {f"reference.{name}": each for name, each in study.reference.items()}
        layers |= {f"compare.{name}": each for name, each in study.compare.items()}
        for name, layer in layers.items():
            if layer is None:
                continue
            with self.about(name):
                if self._gather(layer, may_download=False):
                    dated = {repr(each): each for each in map(layer.at, study.years)}
                    for each in dated.values():
                        _open(located(each, self.run), grid)
                    self.say(f"{name}: opens")

    def _gather(self, section: Section, may_download: bool) -> bool:
        """Put the section's files in place, if that can be done."""
        files = (path for year in self.study.years for path in section.at(year).files())
        check_exist(path for path in files if not download_key(path))
        needed = self.plan.downloads_of(section)
        downloads = {key: each for key, each in needed.items() if isinstance(each, Download)}
        remotes = (remote for each in downloads.values() for remote in remotes_of(each))
        # Products of the catalogue are large, so only a run gets them.
        can_be_done = len(downloads) == len(needed) and (
            may_download or all(at_hand(remote, self.cache) for remote in remotes)
        )
        if can_be_done:
            fetch_all(downloads, self.run, self.cache)
        return can_be_done


def _open(section: Section, grid: Grid) -> None:
    """Read headers and first rows only."""
    if isinstance(section, UnitsReference):
        next(read_batches(section.boundaries, section), None)
    elif isinstance(section, Source) and not _is_read_as_vector(section):
        open_scenes(section, grid.extent())
    elif isinstance(section, Source):
        batch = next(read_batches(section.path, section), None)
        if batch is not None:
            Selection(section.path, section).of(batch)
            if field := getattr(section, "field", None):
                column(batch, field, batch.attrs["source"])
    for part in section.parts():
        _open(part, grid)


def _is_read_as_vector(section: Source) -> bool:
    """As a run decides it, so that a file of the wrong sort for its `kind` fails here too."""
    if isinstance(section, Mask | Classified) and not isinstance(section, _OnlyVectors):
        return is_vector(section.path[0])
    return isinstance(section, _OnlyVectors)


def _one_year_of_each(study: Study) -> dict[str, Extract]:
    """Every product that can be downloaded without more settings."""
    catalogue, chosen = load_catalogue(study.catalogue), {}
    for name, product in catalogue.products.items():
        if product.route and not product.needs_region():
            by_year = {each.year or 0: each for each in catalogue.extracts(name, None)}
            extract = by_year[nearest_year(set(by_year), study.years[-1])]
            chosen[extract.key()] = extract
    return chosen


def fetch_all(downloads: Mapping[str, Download], run: Path, cache: Cache) -> None:
    for key, download in downloads.items():
        fetch_download(download, run / fill(FETCHED_FILES, key=key), cache)


def located(section: S, run: Path) -> S:
    """The section as a job in the folder `run` sees it."""
    keys = section.download_keys()
    return section.located({key: run / fill(FETCHED_FILES, key=key) for key in keys})
