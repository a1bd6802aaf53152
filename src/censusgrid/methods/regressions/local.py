"""A regression around each zone, with the other zones weighted by their distance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.neighbours import Patch, nearest_others, patches
from censusgrid.core.threads import in_order

# Beyond six bandwidths a weight is lost in the rounding of the largest.
_REACH = 6
_SOURCES_AT_ONCE = 1024
_SHRINK_STEP = 1.25
# As shares of a layer's variance over all zones. Both lie just above what rounding leaves.
_CONSTANT = 1e-10
_RIDGE = 1e-10
_MAX_SCORED_ZONES = 3000
# Four halvings of a factor of two leave the bandwidth within 5 % of the best.
_REFINEMENTS = 4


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


Solver = Callable[[Moments, Floats], Floats]


@dataclass(frozen=True)
class Observations:
    """Coefficients come one row per zone: the intercept, then a slope per layer."""

    centres: Floats
    values: Floats
    """The layers and last the target, standardised so that their products keep their digits."""
    origin: Floats
    """Where the zero of each has gone."""
    scale: Floats
    threads: int = 1

    @classmethod
    def of(cls, centres: Floats, rows: Floats, target: Floats, threads: int = 1) -> Self:
        values = np.column_stack([rows, target]).astype(np.float64)
        mean, deviation = values.mean(axis=0), values.std(axis=0)
        # Means are float32, so a constant layer can differ between zones in its last digit.
        scale = np.where(deviation > 1e-6 * abs(mean), deviation, np.maximum(abs(mean), 1))
        return cls(centres, (values - mean) / scale, -mean / scale, scale, threads)

    def __len__(self) -> int:
        return len(self.centres)

    def ordinary(self) -> Floats:
        """The one row of the regression that weighs all zones alike."""
        columns = np.column_stack([np.ones(len(self)), self.values])
        sums = (columns.T @ columns)[np.triu_indices(columns.shape[1])]
        moments = Moments.of_sums(sums[None], len(self.origin))
        return self._unscaled(moments.least_squares(self.origin))

    def weighted(self, bandwidth: float) -> Floats:
        return self._unscaled(self._solve(Moments.least_squares, bandwidth, np.arange(len(self))))

    def non_negative(self, bandwidth: float, max_shrink: float = 1) -> Floats:
        """Narrow the kernel of each zone that has a negative coefficient, and then constrain it."""
        coefficients, pending = np.empty(self.values.shape), np.arange(len(self))
        steps = math.ceil(math.log(max_shrink, _SHRINK_STEP))
        *wider, narrowest = np.geomspace(bandwidth, bandwidth / max_shrink, steps + 1)
        for each in wider:
            coefficients[pending] = self._solve(Moments.least_squares, each, pending)
            pending = pending[(coefficients[pending] < 0).any(axis=1)]
        coefficients[pending] = self._solve(Moments.non_negative, narrowest, pending)
        return self._unscaled(coefficients)

    def left_out_error(self, bandwidth: float, zones: Ints) -> float:
        """The mean squared error of the zones, each by a regression that does not see it."""
        coefficients = self._solve(Moments.least_squares, bandwidth, zones, leave_out=True)
        values = self.values[zones] - self.origin
        fitted = coefficients[:, 0] + (coefficients[:, 1:] * values[:, :-1]).sum(axis=1)
        return float(np.mean((values[:, -1] - fitted) ** 2) * self.scale[-1] ** 2)

    def _unscaled(self, coefficients: Floats) -> Floats:
        return coefficients * self.scale[-1] / np.append(1, self.scale[:-1])

    def _solve(
        self, solver: Solver, bandwidth: float, zones: Ints, leave_out: bool = False
    ) -> Floats:
        targets, sources = self.centres[zones] / bandwidth, self.centres / bandwidth

        def of_patch(patch: Patch) -> Floats:
            squared = patch.squared_distances(targets, sources)
            if leave_out:
                own = np.searchsorted(patch.sources, zones[patch.targets])
                squared[np.arange(len(own)), own] = np.inf
            # Relative to the nearest zone's, weights cannot all vanish around a remote one.
            exponent = np.subtract(squared.min(axis=1, keepdims=True), squared, out=squared)
            # Numbers that are next to zero slow a processor down.
            weights = np.exp(np.maximum(exponent, -2 * _REACH**2, out=exponent), out=exponent)
            return solver(self._moments(weights, patch.sources), self.origin)

        parts = list(patches(targets, sources, 1 + leave_out, lambda to: math.hypot(to, _REACH)))
        coefficients = np.empty((len(zones), len(self.origin)))
        for patch, rows in zip(parts, in_order(of_patch, parts, self.threads), strict=True):
            coefficients[patch.targets] = rows
        return coefficients

    def _moments(self, weights: Floats, sources: Ints) -> Moments:
        runs = (slice(at, at + _SOURCES_AT_ONCE) for at in range(0, len(sources), _SOURCES_AT_ONCE))
        sums = sum(weights[:, run] @ products(self.values[sources[run]]) for run in runs)
        return Moments.of_sums(np.asarray(sums), len(self.origin))


def products(values: Floats) -> Floats:
    """Per row, the products of all pairs among 1 and its values."""
    columns = np.vstack([np.ones(len(values)), values.T])
    return np.concatenate([column * columns[at:] for at, column in enumerate(columns)]).T


def best_bandwidth(observed: Observations, seed: int = 0) -> float:
    """From half the usual distance between neighbours to twice the width of the study."""
    centres = observed.centres
    widest = max(2 * math.hypot(*np.ptp(centres, axis=0)), 1)
    if len(observed) < 3:
        return widest
    spacing = np.median(np.hypot(*(centres - centres[nearest_others(centres, 1)[:, 0]]).T))
    octaves = math.floor(math.log2(widest / max(spacing / 2, 1)))
    zones = np.random.default_rng(seed).permutation(len(observed))[:_MAX_SCORED_ZONES]

    @cache
    def error(halvings: float) -> float:
        inside = 0 <= halvings <= octaves
        return observed.left_out_error(widest / 2**halvings, zones) if inside else math.inf

    # The error can have several minima, so the whole range is scanned first.
    best: float = min(range(octaves + 1), key=error)
    for step in 0.5 ** np.arange(1, _REFINEMENTS + 1):
        best = min(best, best - step, best + step, key=error)
    return float(widest / 2**best)
