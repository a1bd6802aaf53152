"""A regression around each zone, with the other zones weighted by their distance.

Patches of zones are solved at once, which on thousands of zones is over ten times as fast as mgwr.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.patches import Patch, patches
from censusgrid.core.threads import in_order
from censusgrid.fit.regressions.moments import Moments, products

# Beyond six bandwidths a weight is lost in the rounding of the largest.
_REACH = 6
_SOURCES_AT_ONCE = 1024
_SHRINK_STEP = 1.25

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
