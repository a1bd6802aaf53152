"""Run a study's steps in this process, with all that passes between them in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from censusgrid import layout
from censusgrid.census.pieces import Partition
from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import YearCounts
from censusgrid.config.methods import method_for
from censusgrid.config.study import Study
from censusgrid.core.arrays import Floats
from censusgrid.core.files import adding_to
from censusgrid.core.store import Windowed
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError
from censusgrid.layout import EVERY
from censusgrid.outputs.grids import verified_cells
from censusgrid.plan import Plan
from censusgrid.plan.timeline import resolve
from censusgrid.steps import mapping, preparing, publishing
from censusgrid.steps.graph import Output, Step, resolved


@dataclass(frozen=True)
class Year:
    polygons: Polygons
    partition: Partition
    census: YearCounts
    covariates: Stack
    """Those that methods see."""


class Prepared:
    """A study that runs each of its steps once, when something first needs it."""

    def __init__(
        self, study: Study, folder: Path | None, threads: int = 1, window_cells: int | None = None
    ) -> None:
        self.study, self._folder, self.threads = resolve(study), folder, threads
        self.plan = Plan(self.study, lambda: self.get(preparing.GRID), window_cells=window_cells)
        self._values: dict[str, Any] = {}
        self._written: dict[str, object] = {}
        self._temporary: list[str] = []
        self._mapped: list[str] = []

    @cached_property
    def folder(self) -> Path:
        """A study without one gets a temporary one, should it download or score on a reference."""
        if self._folder is None:
            self._scratch = TemporaryDirectory()
        return self._folder or Path(self._scratch.name)

    def get(self, needs: Any) -> Any:
        """What placeholders of `censusgrid.steps` stand for."""
        return resolved(needs, self._value)

    @cached_property
    def years(self) -> dict[int, Year]:
        def parts(year: int) -> list[Any]:
            return [
                preparing.units(self.plan, layout.POLYGONS, year),
                preparing.partition(self.plan, year),
                mapping.census(self.plan, year),
                preparing.stack(mapping.predictors(self.plan, year)),
            ]

        return {year: Year(*self.get(parts(year))) for year in self.study.years}

    @property
    def notes(self) -> list[str]:
        """What was repaired, filled or left out, in the inputs and in the grids made so far."""
        needs = publishing.notes_on_methods(self._of_mapped) | publishing.notes_on_inputs(self.plan)
        by_subject = self.get(needs).items()
        return [type(note)(f"{subject}: {note}") for subject, each in by_subject for note in each]

    def counts(self, method: str, fold: int | None = None) -> dict[int, Windowed]:
        """By year and finest piece, from the whole census or from what one fold knows of it."""
        years = self.study.years if fold is None else self.plan.timeline.counted
        label = EVERY if fold is None else str(fold)
        counts = self.get({y: mapping.final_counts(self.plan, method, y, label) for y in years})
        while self._temporary:
            self._values.pop(self._temporary.pop(), None)
        return dict(counts)

    def cells(self, method: str) -> Floats:
        """The finest grids by year, row and column, once they are shown to keep every count."""
        layers = []
        for year, counts in self.counts(method).items():
            given = self.years[year]
            cells, totals = verified_cells(given.partition, given.census, counts, self.threads)
            self._values[mapping.totals(method, year).path] = totals
            layers.append(cells)
        self._mapped += [method] * (method not in self._mapped)
        return np.stack(layers)

    def write(self, method: object = None) -> dict[int, dict[int, Path]]:
        """Write a method's grids, once they are shown to keep every count.

        The folder then opens with `open_grids`, and its grids with `zonal_totals`.

        Parameters
        ----------
        method : str or scikit-learn regressor, optional
            The default is the first of the study's `methods`.

        Returns
        -------
        dict
            The paths of the GeoTIFFs, by year and then by resolution.
        """
        name = self.name_of(self.study.methods[0] if method is None else method)
        self.counts(name)
        paths = self.get({year: mapping.grids(self.plan, name, year) for year in self.study.years})
        self._mapped += [name] * (name not in self._mapped)
        self._run(publishing.ListContents(), self._of_mapped)
        return dict(paths)

    def name_of(self, method: object) -> str:
        """A regressor goes by the name of its class, with a number if there are several."""
        kind = method_for(method)
        if isinstance(method, str):
            return method
        own, name = dict(self.plan.own_methods), type(method).__name__
        name += f"_{len(own) + 1}" * (name in own)
        self.plan = replace(self.plan, own_methods=own | {name: (kind, method)})
        return name

    def choose(self, methods: list[str]) -> None:
        """Make these the study's methods, and validate each."""
        validation = self.study.validation.model_copy(update={"methods": methods})
        self.study = self.study.model_copy(update={"methods": methods, "validation": validation})
        self.plan = replace(self.plan, study=self.study)

    @property
    def _of_mapped(self) -> Plan:
        return replace(self.plan, study=self.study.model_copy(update={"methods": self._mapped}))

    def _value(self, output: Output) -> Any:
        """Another study, or a run of the workflow, may have replaced a file in the folder."""
        path = output.path
        replaced = path in self._written and self._written[path] != _state(self._values[path])
        if replaced or path not in self._values:
            self._run(output.step, self.plan)
        return self._values[path]

    def _run(self, step: Step, plan: Plan) -> None:
        job = _JobInMemory(step, lambda: self.folder, self.threads, self._folder is None)
        step.run(job, **self.get(step.needs(plan)))
        for path in (each.path for each in step.outputs(plan)):
            self._values[path] = job.kept[path] if path in job.kept else self.folder / path
            if path not in job.kept:
                self._written[path] = _state(self._values[path])
        self._temporary += [step.output(pattern).path for pattern in step.temporary]


def _state(path: Path) -> object:
    return path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns)


@dataclass
class _JobInMemory:
    step: Step
    folder: Callable[[], Path]
    threads: int
    in_memory: bool
    kept: dict[str, Any] = field(default_factory=dict)

    def path(self, pattern: str, **values: object) -> Path:
        return self.folder() / self.step.output(pattern, **values).path

    def keep(self, pattern: str, value: Any, **values: object) -> Any:
        value = value.collect(self.threads) if pattern.endswith(layout.WINDOWS) else value
        self.kept[self.step.output(pattern, **values).path] = value
        return value

    @contextmanager
    def adding_to(self, folder: str, listed: str) -> Iterator[Path]:
        with adding_to(self.path(folder), self.keep(listed, [])) as draft:
            yield draft


def prepare(
    study: Study, folder: str | Path, threads: int = 1, window_cells: int | None = None
) -> Prepared:
    """Read a study's files and build its covariates, ready to write the grids of any method.

    The numbers are the workflow's, bit for bit. All pieces are held in memory, so this suits cities
    and regions rather than countries.

    Parameters
    ----------
    study : Study
        As `load_study` gives it.
    folder : str or Path
        Where downloads, covariates and grids go.
    threads : int
        How many to work on. The numbers do not depend on it.
    window_cells : int, optional
        How many cells along each edge a thread works on at a time. The default is about 500.

    Returns
    -------
    Prepared
        Its `write(method)` writes grids, and its `notes` say what was repaired or filled.

    Examples
    --------
    >>> import censusgrid as cg
    >>> study = cg.prepare(cg.load_study("study.yaml"), "my_study", threads=2)
    >>> study.write("areal")[2020][100].as_posix()
    'my_study/results/grids/areal/2020/100m.tif'
    """
    if not isinstance(study, Study):
        raise InputError(f"`study` must be what `load_study` gives, not {type(study).__name__}.")
    prepared = Prepared(study, Path(folder).expanduser(), threads, window_cells)
    prepared.years  # noqa: B018 (so that a mistake in the files shows now)
    return prepared
