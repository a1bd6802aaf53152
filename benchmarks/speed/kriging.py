"""The last kriging step alone: the product's filter, and PyKrige on a part of the same cells."""

import time
from pathlib import Path

import numpy as np
from pykrige.ok import OrdinaryKriging

from censusgrid import layout
from censusgrid.census.pieces import Partition
from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.core.store import open_store
from censusgrid.kriging.residuals import add_residuals

_PYKRIGE_POINTS = 3000
_PYKRIGE_TARGETS = 50_000
_NEIGHBOURS = 32


def time_kriging(folder: Path, year: int) -> tuple[float, float]:
    """Seconds on one thread for the product and, scaled to all cells, for PyKrige.

    `folder` holds an `rfrk` run of one tile that kept its temporary files.
    """
    grid = Grid.load(folder / layout.GRID)
    partition = Partition(grid, open_store(folder.glob("work/pieces/*/0.zip")))
    step = {"method": "rfrk", "fold": layout.EVERY, "resolution": grid.finest, "year": year}
    trend = open_store([folder / layout.fill(layout.TREND, tile=0, **step)])
    known_counts = load(folder / layout.fill(layout.KNOWN_COUNTS, **step))
    start = time.perf_counter()
    kriged = add_residuals(
        partition, known_counts, trend, None, grid.finest, grid.windows
    ).collect()
    product = time.perf_counter() - start

    window = max(grid.windows, key=lambda each: len(kriged[each]["density"]))
    residuals, coarser = trend[window]["residual"], grid.coarser(grid.finest)
    rows, columns = (index[:_PYKRIGE_POINTS] for index in np.nonzero(np.isfinite(residuals)))
    oracle = OrdinaryKriging(
        columns * float(coarser), rows * float(coarser), residuals[rows, columns], "exponential"
    )
    random = np.random.default_rng(0)
    parent = np.sort(random.integers(len(rows), size=_PYKRIGE_TARGETS))
    x, y = (
        (index[parent] + random.random(len(parent)) - 0.5) * coarser for index in (columns, rows)
    )
    start = time.perf_counter()
    oracle.execute("points", x, y, backend="C", n_closest_points=_NEIGHBOURS)
    cells = sum(len(np.unique(partition.pieces(each).cell)) for each in grid.windows)
    return product, (time.perf_counter() - start) * cells / _PYKRIGE_TARGETS
