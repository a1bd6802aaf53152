"""The parts of each step's rule: its inputs and outputs, and the resources that it asks for."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException
from snakemake.io import ancient, directory, local, temp

from censusgrid import layout
from censusgrid.core.grid import Grid
from censusgrid.errors import InputError, listing
from censusgrid.plan import Plan
from censusgrid.steps.graph import Output, OwnFile, Step, files_in
from censusgrid.steps.preparing import LayGrid
from censusgrid.steps.targets import STEPS, files_of
from censusgrid.workflow import lock
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.receipts import Receipts, Work
from censusgrid.workflow.recipes import recipe
from censusgrid.workflow.study import study_of

_MAX_THREADS = 4
_BASE_MEGABYTES, _THREAD_MEGABYTES = 700, 250
_BASE_MINUTES = 10
# Nodes can be much slower than the laptop on which the costs were measured.
_MARGIN = 5
_CLOCK_TICK_NS = 2 * 10**9
_NUMBER, _NUMBER_OR_ALL = r"\d+", rf"\d+|{layout.EVERY}"
_WILDCARDS = dict.fromkeys(["year", "resolution", "tile"], _NUMBER)
_WILDCARDS |= dict.fromkeys(["years", "fold", "vintage", "mask"], _NUMBER_OR_ALL)


class Run:
    """One start of the workflow.

    Snakemake reruns a job if an input is newer than its outputs. So every job has one more input,
    `layout.OUTDATED`, which is newer than any output. A job whose receipt matches takes it, and any
    other input that only looks new, as `ancient`.
    """

    def __init__(self, invocation: Invocation, grid_file: Callable[[], str]) -> None:
        self.invocation, self.folder = invocation, invocation.folder
        study = study_of(invocation)
        self._grid_file, self._grids = grid_file, cache(self._new_grid)
        self.plan = Plan(study, self._grid, study.simulated)
        self.steps = [step for step in STEPS if step.patterns(self.plan)]
        self._work, self._is_fresh = cache(self._work_of), cache(self._has_receipt)
        self._outdated: dict[Step, int] = {}
        self._summary_time = _time(self.folder / layout.SUMMARY)
        if invocation.is_job:
            lock.join()
        elif invocation.unlocks:
            lock.unlock(self.folder)
        else:
            if not (invocation.is_dry or invocation.is_module):
                lock.claim(self.folder.resolve())
            self._renew_outdated()

    def environment(self) -> str | None:
        deploys = self.invocation.deploys
        return None if deploys else str(layout.shipped("envs") / "environment.yaml")

    def target(self, name: str) -> Callable[[Any], list[str]]:
        return lambda _: [each.path for each in files_of(name, self.plan, self.folder)]

    def inputs(self, kind: type[Step]) -> Callable[[Any], list[str]]:
        def files(wildcards: Any) -> list[str]:
            work = self._work(step := _step(kind, wildcards))
            dated = list(self._dated(files_in(work.needs)))
            if not self.invocation.is_job and not self._is_fresh(step):
                self._outdated.setdefault(step, _time(Receipts(self.folder).path(step)))
            # Until the grid is there, Snakemake would take every existing result as up to date.
            lacking = kind is LayGrid and not (self.folder / layout.GRID).exists()
            if step in self._outdated or lacking:
                return [layout.OUTDATED, *(path for path, _ in dated)]
            # A rule of the caller may yet rewrite an input, and only dates would pass that on.
            if self.invocation.is_module:
                return [ancient(layout.OUTDATED), *(path for path, _ in dated)]
            made = min(filter(None, (_time(self.folder / p) for p in work.outputs)), default=0)
            inputs = [path if 0 < time <= made else ancient(path) for path, time in dated]
            return [ancient(layout.OUTDATED), *inputs]

        return files

    def outputs(self, kind: type[Step]) -> list[str]:
        marks = dict.fromkeys(kind.temporary, temp) | {layout.FETCHED_FILES: directory}
        return [marks.get(each, str)(each) for each in kind.patterns(self.plan)]

    def log(self, kind: type[Step]) -> str:
        return f"logs/{kind.label({each.name: f'{{{each.name}}}' for each in fields(kind)})}.log"

    def constraints(self, kind: type[Step]) -> dict[str, str]:
        patterns = {each.name: _WILDCARDS.get(each.name, "[^/]+") for each in fields(kind)}
        for name, values in kind.choices(self.plan).items():
            patterns[name] = "|".join(re.escape(str(value)) for value in values)
        return patterns

    def work(self, kind: type[Step]) -> Callable[..., Work]:
        # Snakemake keeps no record of a param that takes `output`, and a URL may hold a token.
        return lambda wildcards, output: self._work(_step(kind, wildcards))

    def threads(self, kind: type[Step]) -> Callable[[Any], int]:
        """A short job is mostly imports, so it leaves the other cores to other jobs."""

        def threads(wildcards: Any) -> int:
            share = self._windows(wildcards) / (kind.windows_per_thread or math.inf)
            return min(max(math.ceil(share), kind.least_threads), _MAX_THREADS)

        return threads

    def megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Each thread holds one window, whatever the size of the study."""
        return attempt * (_BASE_MEGABYTES + threads * _THREAD_MEGABYTES)

    def minutes(self, kind: type[Step]) -> Callable[[Any, int], int]:
        def estimate(wildcards: Any, attempt: int) -> int:
            years = 1 if "year" in wildcards.keys() else len(self.plan.study.years)  # noqa: SIM118
            seconds = _MARGIN * kind.seconds * years * self._windows(wildcards)
            return attempt * (_BASE_MINUTES + math.ceil(seconds / 60))

        return estimate

    def close(self) -> None:
        # Snakemake skips a job that comes after a forced one, if only ancient files link the two.
        times = self._outdated.items()
        left = {s.rule() for s, time in times if _time(Receipts(self.folder).path(s)) == time}
        if left and not self.invocation.is_partial:
            sys.exit(f"Not yet up to date: {listing(sorted(left))}. Run again, forcing no rule.")
        if _time(self.folder / layout.SUMMARY) != self._summary_time:
            show_summary(self.folder)

    def _grid(self) -> Grid:
        path = Path(self._grid_file())
        return self._grids(path, _time(path))

    def _new_grid(self, path: Path, _time: int) -> Grid:
        """If only a column of the boundaries has changed, the covariates are up to date again."""
        self._is_fresh.cache_clear()
        return Grid.load(path)

    def _windows(self, wildcards: Any) -> int:
        try:
            grid = self._grid()
        except IncompleteCheckpointException:
            return 1
        tile = wildcards.get("tile")
        return len(grid.windows if tile is None else grid.tiles[int(tile)])

    def _work_of(self, step: Step) -> Work:
        needs, outputs = step.needs(self.plan), [each.path for each in step.outputs(self.plan)]
        return Work(step, needs, recipe(step, needs, step.modules(self.plan)), outputs, self.folder)

    def _has_receipt(self, step: Step) -> bool:
        work = self._work(step)
        earlier = {each.step for each in files_in(work.needs) if isinstance(each, Output)}
        return (
            all(map(self._is_fresh, earlier))
            and Receipts(self.folder).matches(work)
            and step.is_current(self.plan, self.folder)
        )

    def _dated(self, files: Iterable[Output | OwnFile]) -> Iterable[tuple[str, int]]:
        now = _time(self.folder / layout.OUTDATED)
        for each in files:
            if isinstance(each, Output):
                yield each.path, _time(self.folder / each.path)
            # Snakemake can take neither a brace nor a date in the future. The receipt covers both.
            elif "{" not in each.path and (time := _time(path := Path(each.path))) <= now:
                within = path.is_relative_to(Path.cwd())
                yield local(str(path.relative_to(Path.cwd()) if within else path)), time

    def _renew_outdated(self) -> None:
        marker = self.folder / layout.OUTDATED
        parts = [self.folder / name for name in (layout.RESULTS, layout.WORK, layout.DEMO)]
        if blocked := [part for part in parts if os.path.lexists(part) and not part.is_dir()]:
            raise InputError(f"{blocked[0].absolute()} must be a folder. Move it out of the way.")
        try:
            marker.parent.mkdir(parents=True, exist_ok=True)
            # Snakemake overlooks a new date on the same content.
            marker.write_text(os.urandom(8).hex(), encoding="ascii")
            now = _time(marker)
            for part in parts:
                for path in part.rglob("*"):
                    # Files from a machine whose clock is ahead would never look out of date.
                    if _time(path) >= now:
                        os.utime(path, ns=(now - _CLOCK_TICK_NS,) * 2)
        except OSError as error:
            raise lock.unwritable(Path(error.filename or marker).absolute().parent, error) from None


def show_summary(folder: Path) -> None:
    summary = (folder / layout.SUMMARY).read_text(encoding="utf-8")
    # After the target `tables`, a report may be left from an earlier run.
    if _time(folder / layout.REPORT) >= _time(folder / layout.SUMMARY):
        summary += f"Open {layout.REPORT} for the maps.\n"
    print(f"\nIn {folder.resolve()}:\n{summary}", end="", file=sys.stderr, flush=True)


def _step(kind: type[Step], wildcards: Any) -> Any:
    numbers = {name for name, pattern in _WILDCARDS.items() if pattern == _NUMBER}
    return kind(
        **{name: int(each) if name in numbers else each for name, each in wildcards.items()}
    )


def _time(path: Path) -> int:
    """0 for a missing file."""
    try:
        return path.stat().st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return 0
