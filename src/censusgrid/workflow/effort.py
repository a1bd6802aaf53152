"""The threads, memory and time that a job asks for, from the size of its work."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from censusgrid.workflow.plan import Plan, Step

_MAX_THREADS = 4
_BASE_MEGABYTES = 700
_THREAD_MEGABYTES = 250
_BASE_MINUTES = 5
# Nodes can be much slower than the laptop on which the costs were measured.
_MARGIN = 5


@dataclass(frozen=True)
class Effort:
    plan: Plan
    not_yet: type[Exception]
    """What asking for the grid raises before it is laid, as in a first dry run."""

    def windows(self, wildcards: Any) -> int:
        try:
            grid = self.plan.grid()
        except self.not_yet:
            return 1
        tile = wildcards.get("tile")
        return len(grid.windows if tile is None else grid.tiles[int(tile)])

    def threads(self, windows_per_thread: int, least: int = 1) -> Callable[[Any], int]:
        """A short job is mostly imports, so it leaves the other cores to other jobs."""
        return lambda wildcards: min(
            max(math.ceil(self.windows(wildcards) / windows_per_thread), least), _MAX_THREADS
        )

    def memory(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Each thread holds one window, whatever the size of the study."""
        return attempt * (_BASE_MEGABYTES + threads * _THREAD_MEGABYTES)

    def minutes(self, seconds_per_window: float) -> Callable[[Any, int], int]:
        def estimate(wildcards: Any, attempt: int) -> int:
            seconds = _MARGIN * seconds_per_window * self.windows(wildcards)
            return attempt * (_BASE_MINUTES + math.ceil(seconds / 60))

        return estimate

    def group(self, rule: str) -> Callable[[Any], str | None]:
        """On a cluster, short jobs that follow each other on one tile wait in the queue once.

        Jobs that need other tiles' results between them must stay apart, or they would deadlock.
        """

        def name(wildcards: Any) -> str | None:
            alone = len(self.plan.grid().tiles) == 1
            later_step = self.plan.before(Step.of(wildcards)) is not None
            joins = alone or (later_step and rule != "predict")
            return "step_" + "_".join(wildcards) if joins else None

        return name
