"""A fitted regression, whose coefficients are spread from the zones to any place."""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Arrays, Floats
from censusgrid.core.patches import patches
from censusgrid.fit.stepwise.summaries import Column, finest_values
from censusgrid.fit.task import Evidence

# A little beyond the last neighbour, so that it too has a weight.
_MARGIN = 1.1
_MIN_METRES = 1e-3


@dataclass(frozen=True)
class CoefficientField:
    centres: Floats
    coefficients: Floats
    """Per centre: the intercept, then a slope per layer."""
    neighbours: int

    def at(self, points: Floats) -> Floats:
        """Inverse distance weighting, faded out so that no step shows where neighbours change."""
        if len(self.centres) == 1:
            return np.repeat(self.coefficients, len(points), axis=0)
        result = np.empty((len(points), self.coefficients.shape[1]))
        last = min(self.neighbours, len(self.centres))
        for patch in patches(points, self.centres, last, lambda distance: _MARGIN * distance):
            squared = patch.squared_distances(points, self.centres)
            squared += _MIN_METRES**2
            weights = np.reciprocal(np.sqrt(squared, out=squared), out=squared)
            weights -= np.sort(weights)[:, -last, None] / _MARGIN
            np.square(np.maximum(weights, 0, out=weights), out=weights)
            sums = weights @ self.coefficients[patch.sources]
            result[patch.targets] = sums / np.einsum("ij->i", weights)[:, None]
        return result

    def density(self, points: Floats, rows: Floats) -> Floats:
        coefficients = self.at(points)
        return coefficients[:, 0] + np.einsum("ij,ij->i", coefficients[:, 1:], rows)


@dataclass(frozen=True)
class RegressionModel:
    columns: list[Column]
    floors: Floats
    """Taken off each layer, so that no zone's mean is negative."""
    field: CoefficientField
    non_negative: bool = False
    """Whether a cell below a floor is raised to it, so that no density is negative either."""

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.land.pieces(window)
        rows = finest_values(evidence.covariates, self.columns, pieces) - self.floors
        rows = rows.clip(0) if self.non_negative else rows
        return {"density": self.field.density(np.column_stack(pieces.centres()), rows)}

    def coefficients(self, points: Floats) -> Floats:
        """For the layers as they are, without their floors."""
        coefficients = self.field.at(points)
        coefficients[:, 0] -= coefficients[:, 1:] @ self.floors
        return coefficients
