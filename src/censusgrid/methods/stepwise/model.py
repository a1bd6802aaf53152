"""What a step learns from, per unit and per coarse piece, and the model that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from censusgrid.census.pieces import Partition, Pieces
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import Lazy, in_order
from censusgrid.covariates.kernels import quartic, smooth_within
from censusgrid.covariates.stack import Stack, shared_layers
from censusgrid.methods.task import Evidence, Task

# Masked land counts for next to nothing, so that wholly masked places still have a mean.
_MASKED_WEIGHT = 1e-6


class Column(NamedTuple):
    bandwidth: float
    """0 for a layer that needs no smoothing."""
    layer: str


def all_columns(covariates: Stack, bandwidths: Sequence[float]) -> list[Column]:
    return sorted(
        Column(bandwidth, name)
        for name, layer in covariates.layers.items()
        for bandwidth in (set(bandwidths) if layer.is_tally else [0])
    )


def varying_columns(stacks: Sequence[Stack], bandwidths: Sequence[float]) -> list[Column]:
    """Those of the `shared_layers`."""
    layers = shared_layers(stacks)
    return [column for column in all_columns(stacks[0], bandwidths) if column.layer in layers]


def at_bandwidth(columns: Sequence[Column], bandwidth: float) -> list[int]:
    """The positions of the columns that have this bandwidth, or need none."""
    return [at for at, column in enumerate(columns) if column.bandwidth in (0, bandwidth)]


def stored_bandwidths(summaries: Windowed) -> list[float]:
    """Those that `summarise` was given."""
    return next(iter(summaries.values()))["bandwidths"].tolist()


def weight(habitable: Floats, area: Floats) -> Floats:
    return habitable + _MASKED_WEIGHT * area


def finest_values(covariates: Stack, columns: Sequence[Column], pieces: Pieces) -> Floats:
    """One row per piece."""
    parts: list[Floats] = [np.empty((0, len(pieces.cell)), np.float32)]
    for bandwidth, group in groupby(columns, lambda column: column.bandwidth):
        kernel = quartic(bandwidth, pieces.frame.size)
        names = [column.layer for column in group]
        layers = covariates.read(pieces.frame.padded(len(kernel) // 2), names)
        layers = smooth_within(layers, kernel) if bandwidth else layers
        parts.append(layers.reshape(len(names), -1).take(pieces.cell, axis=1))
    return np.concatenate(parts, dtype=np.float32).T


def means_by(group: Ints, values: Floats, pieces: Pieces) -> Floats:
    weights = weight(pieces.habitable, pieces.area)[:, None]
    return ratio(sum_by(group, values * weights), sum_by(group, weights)).astype(np.float32)


def summarise(
    partition: Partition, covariates: Stack, bandwidths: Sequence[float], windows: Sequence[int]
) -> Lazy[int, Arrays]:
    """Means per piece of each coarse resolution, and sums per unit, of `all_columns`."""
    columns = all_columns(covariates, bandwidths)

    def of_window(window: int) -> Arrays:
        pieces, arrays = partition.pieces(window), {"bandwidths": np.array(bandwidths, float)}
        values = finest_values(covariates, columns, pieces)
        for _, coarse in pairwise(reversed(partition.grid.resolutions)):
            values = arrays[f"means@{coarse}"] = means_by(pieces.parent, values, pieces)
            pieces = partition.pieces(window, coarse)
        weighted = values * weight(pieces.habitable, pieces.area)[:, None]
        return {**arrays, **subtotals("units", pieces.unit, weighted)}

    return Lazy(of_window, windows)


class Regression(Protocol):
    def predict(self, rows: Floats) -> Floats: ...


@dataclass(frozen=True)
class Plane:
    intercept: float
    slopes: Floats

    def predict(self, rows: Floats) -> Floats:
        return self.intercept + rows @ self.slopes


@dataclass(frozen=True)
class Columns:
    """A choice among the columns of the summaries."""

    chosen: Sequence[Column]
    bandwidths: Sequence[float]

    def positions(self, evidence: Evidence) -> list[int]:
        stored = all_columns(evidence.covariates, self.bandwidths)
        return [stored.index(column) for column in self.chosen]

    def of_pieces(self, evidence: Evidence, window: int, resolution: int) -> Floats:
        if resolution == evidence.partition.grid.finest:
            return finest_values(
                evidence.covariates, self.chosen, evidence.partition.pieces(window)
            )
        return evidence.summaries[window][f"means@{resolution}"][:, self.positions(evidence)]

    def of_cells(self, evidence: Evidence, window: int, size: int) -> tuple[Ints, Floats, Floats]:
        """The habitable cells of the step before: their index, covariates and density."""
        pieces = evidence.partition.pieces(window, size)
        cells, cell = np.unique(pieces.cell, return_inverse=True)
        rows = means_by(cell, self.of_pieces(evidence, window, size), pieces)
        # People of a wholly masked unit say nothing about the land beside it.
        people = sum_by(cell, evidence.coarser[window]["count"] * (pieces.habitable > 0))
        habitable = sum_by(cell, pieces.habitable)
        open_land = habitable > 0
        return cells[open_land], rows[open_land], people[open_land] / habitable[open_land]


@dataclass(frozen=True)
class StepModel:
    resolution: int
    columns: Columns
    regression: Regression

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        grid = evidence.partition.grid
        rows = self.columns.of_pieces(evidence, window, self.resolution)
        arrays = {"density": self.regression.predict(rows)}
        if self.resolution != grid.resolutions[0]:
            coarser = grid.coarser(self.resolution)
            cells, rows, density = self.columns.of_cells(evidence, window, coarser)
            arrays["residual"] = np.full(grid.frame(window, coarser).shape, np.nan)
            arrays["residual"].flat[cells] = density - self.regression.predict(rows)
        return arrays


def zone_rows(evidence: Evidence, columns: Columns) -> tuple[Floats, Floats]:
    """Mean covariates and density of every zone. A wholly masked zone's density is NaN."""
    partition, zones = evidence.partition, evidence.known_counts.training
    sums = gather(evidence.summaries.values(), "units", 0)[:, columns.positions(evidence)]
    weights = zones.sums(weight(partition.unit_habitable, partition.unit_area))
    rows = ratio(zones.sums(sums), weights[:, None]).astype(np.float32)
    return rows, ratio(zones.count, zones.sums(partition.unit_habitable), otherwise=np.nan)


def shuffled_sample(rows: Floats, density: Floats, task: Task) -> tuple[Floats, Floats]:
    """As many of the rows with a density as the settings allow, in random order."""
    usable = np.random.default_rng(task.seed).permutation(np.flatnonzero(np.isfinite(density)))
    return rows[usable[: task.settings.sample]], density[usable[: task.settings.sample]]


def cell_rows(evidence: Evidence, columns: Columns, task: Task) -> tuple[Floats, Floats]:
    """A random sample of about the size that the settings allow."""
    grid = evidence.partition.grid
    size = grid.coarser(task.resolution)
    cells = evidence.partition.unit_habitable.sum() / (size / 1000) ** 2
    rate = task.settings.sample / max(cells, 1)

    def of_window(window: int) -> tuple[Floats, Floats]:
        _, rows, density = columns.of_cells(evidence, window, size)
        drawn = np.random.default_rng([task.seed, window]).random(len(rows)) < rate
        return rows[drawn], density[drawn]

    rows, density = zip(*in_order(of_window, grid.windows, task.threads), strict=True)
    return np.concatenate(rows), np.concatenate(density)
