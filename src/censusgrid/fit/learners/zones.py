"""What the learners see: the mean covariates and the log density of each zone."""

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.fit.forests import grow
from censusgrid.fit.stepwise.model import Columns
from censusgrid.fit.stepwise.summaries import (
    Column,
    at_bandwidth,
    stored_bandwidths,
    varying_columns,
)
from censusgrid.fit.stepwise.training import shuffled_sample, zone_rows
from censusgrid.fit.task import Evidence, Task

# A fold must leave two zones to learn from.
_MIN_ZONES = 3


def training_zones(evidence: Evidence, task: Task) -> tuple[list[Column], Floats, Floats]:
    """Columns, rows in random order, and their target. No columns if there is nothing to learn."""
    bandwidths = stored_bandwidths(evidence.summaries)
    columns = varying_columns([evidence.covariates], bandwidths)
    rows, density = shuffled_sample(*zone_rows(evidence, Columns(columns, bandwidths)), task)
    if not columns or len(density) < _MIN_ZONES or not density.any():
        return [], rows[:0, :0], density[:0]
    target = log_density(density)

    def error(offered: list[int]) -> float:
        size = split_size(task, len(offered))
        trees = task.settings.trees
        return grow(rows[:, offered], target, trees, size, task.seed, task.threads).error()

    choices = [at_bandwidth(columns, bandwidth) for bandwidth in bandwidths]
    chosen = min(choices, key=error) if len(choices) > 1 else choices[0]
    return [columns[at] for at in chosen], rows[:, chosen], target


def log_density(density: Floats) -> Floats:
    """An empty zone counts as half as dense as the thinnest other, whatever is being counted."""
    return np.log(density.clip(density[density > 0].min() / 2))


def split_size(task: Task, columns: int) -> int:
    return max(round(task.settings.split_share * columns), 1)
