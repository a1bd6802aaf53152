"""A fitted step, and the coarse cells that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from censusgrid.core.arrays import Arrays, Floats, Ints, sum_by
from censusgrid.fit.stepwise.summaries import Column, all_columns, finest_values, means_by
from censusgrid.fit.task import Evidence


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
        if resolution == evidence.land.grid.finest:
            return finest_values(evidence.covariates, self.chosen, evidence.land.pieces(window))
        return evidence.summaries[window][f"means@{resolution}"][:, self.positions(evidence)]

    def of_cells(self, evidence: Evidence, window: int, size: int) -> tuple[Ints, Floats, Floats]:
        """The habitable cells of the step before: their index, covariates and density."""
        pieces = evidence.land.pieces(window, size)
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
        grid = evidence.land.grid
        rows = self.columns.of_pieces(evidence, window, self.resolution)
        arrays = {"density": self.regression.predict(rows)}
        if self.resolution != grid.resolutions[0]:
            coarser = grid.coarser(self.resolution)
            cells, rows, density = self.columns.of_cells(evidence, window, coarser)
            arrays["residual"] = np.full(grid.frame(window, coarser).shape, np.nan)
            arrays["residual"].flat[cells] = density - self.regression.predict(rows)
        return arrays
