"""The rows that a step learns from: zones at first, then the cells of the step before."""

import numpy as np

from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.store import gather
from censusgrid.core.threads import in_order
from censusgrid.fit.stepwise.model import Columns
from censusgrid.fit.stepwise.summaries import weight
from censusgrid.fit.task import Evidence, Task


def zone_rows(evidence: Evidence, columns: Columns) -> tuple[Floats, Floats]:
    """Mean covariates and density of every zone. A wholly masked zone's density is NaN."""
    land, zones = evidence.land, evidence.knowledge.training
    sums = gather(evidence.summaries.values(), "units", 0)[:, columns.positions(evidence)]
    weights = zones.sums(weight(land.unit_habitable, land.unit_area))
    rows = ratio(zones.sums(sums), weights[:, None]).astype(np.float32)
    return rows, ratio(zones.count, zones.sums(land.unit_habitable), otherwise=np.nan)


def shuffled_sample(rows: Floats, density: Floats, task: Task) -> tuple[Floats, Floats]:
    """As many of the rows with a density as the settings allow, in random order."""
    usable = np.random.default_rng(task.seed).permutation(np.flatnonzero(np.isfinite(density)))
    return rows[usable[: task.settings.sample]], density[usable[: task.settings.sample]]


def cell_rows(evidence: Evidence, columns: Columns, task: Task) -> tuple[Floats, Floats]:
    """A random sample of about the size that the settings allow."""
    grid = evidence.land.grid
    size = grid.coarser(task.resolution)
    cells = evidence.land.unit_habitable.sum() / (size / 1000) ** 2
    rate = task.settings.sample / max(cells, 1)

    def of_window(window: int) -> tuple[Floats, Floats]:
        _, rows, density = columns.of_cells(evidence, window, size)
        drawn = np.random.default_rng([task.seed, window]).random(len(rows)) < rate
        return rows[drawn], density[drawn]

    rows, density = zip(*in_order(of_window, grid.windows, task.threads), strict=True)
    return np.concatenate(rows), np.concatenate(density)
