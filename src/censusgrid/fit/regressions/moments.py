"""Weighted means and covariances, and the least squares that follow from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats

# As shares of a layer's variance over all zones. Both lie just above what rounding leaves.
_CONSTANT = 1e-10
_RIDGE = 1e-10


def products(values: Floats) -> Floats:
    """Per row, the products of all pairs among 1 and its values."""
    columns = np.vstack([np.ones(len(values)), values.T])
    return np.concatenate([column * columns[at:] for at, column in enumerate(columns)]).T


@dataclass(frozen=True)
class Moments:
    """One regression per row. Its variables are standardised layers, and last the target."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of_sums(cls, sums: Floats, variables: int) -> Self:
        """From weighted sums of `products`."""
        first, second = np.triu_indices(variables + 1)
        position = np.empty((variables + 1, variables + 1), np.intp)
        position[first, second] = position[second, first] = np.arange(len(first))
        means = sums / sums[:, :1]
        mean = means[:, position[0, 1:]]
        return cls(mean, means[:, position[1:, 1:]] - mean[:, :, None] * mean[:, None])

    def least_squares(self, origin: Floats) -> Floats:
        """The intercept, with all variables measured from `origin`, and the slopes."""
        slopes = np.linalg.solve(*self._system())[:, :, 0]
        mean = self.mean - origin
        return np.column_stack([mean[:, -1] - (mean[:, :-1] * slopes).sum(axis=1), slopes])

    def non_negative(self, origin: Floats) -> Floats:
        """Like `least_squares`, but the best among coefficients that are not negative."""
        # Imported only when needed, since it takes longer than most fits.
        from scipy.optimize import nnls

        coefficients = self.least_squares(origin)
        bound = np.flatnonzero((coefficients < 0).any(axis=1))
        # Other coefficients add |root @ (theirs - the free ones)|² to the mean squared error.
        roots = np.zeros((len(bound), len(origin), len(origin)))
        roots[:, 0, 0], roots[:, 0, 1:] = 1, (self.mean - origin)[bound, :-1]
        roots[:, 1:, 1:] = np.linalg.cholesky(self._system()[0][bound]).mT
        for at, root in zip(bound, roots, strict=True):
            coefficients[at] = nnls(root, root @ coefficients[at], maxiter=100 * len(root))[0]
        return coefficients

    def _system(self) -> tuple[Floats, Floats]:
        """Normal equations that are never singular.

        A layer that is constant under the weights gets no slope. Where layers are collinear, or
        outnumber the zones, the ridge picks the smallest of the slopes that fit equally well.
        """
        layers = np.arange(self.mean.shape[1] - 1)
        variance = self.covariance[:, layers, layers]
        # A mean far from zero costs the variance digits.
        rounding = 1e-4 * self.mean[:, :-1] ** 2
        varies = variance > _CONSTANT * (1 + rounding)
        matrix = self.covariance[:, :-1, :-1] * (varies[:, :, None] & varies[:, None])
        ridge = _RIDGE * ((variance + rounding) * varies).sum(axis=1, keepdims=True)
        matrix[:, layers, layers] += np.where(varies, ridge, 1)
        return matrix, self.covariance[:, :-1, -1:] * varies[:, :, None]
