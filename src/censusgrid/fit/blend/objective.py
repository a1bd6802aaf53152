"""What a network is trained to achieve, as the slope of its loss at each cell's density."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.fit.blend.pool import nearest

_NEIGHBOURS = 6
_SHARED_ERROR = 0.7
_HUBER = 0.2
# Densities are relative to the typical one. Far below this, all are as good as empty.
_EMPTY = 1e-3
# Without this term, or with a much stronger prior, a zone's people collapse onto a few cells.
_SPIKE_PENALTY = 1.5


@dataclass(frozen=True)
class Objective:
    """Cells are sorted by zone. All else is per zone, and float32."""

    cells_per_zone: Ints
    share: Floats
    """Per cell: its part of its zone's area."""
    target: Floats
    weight: Floats
    centres: Floats

    def slope(self, density: Floats, sharpening: float) -> Floats:
        mean = self._zone_sums(density * self.share) + _EMPTY
        error = self._contrasts @ np.log(mean / (self.target + _EMPTY))
        pull = self._contrasts.T @ (self.weight * error / np.hypot(error, _HUBER))

        # Sums are content with an even spread, but real land is mostly empty or settled.
        relative = density / self._per_cell(mean)
        reward = 4 * relative / (relative + 1) - _SPIKE_PENALTY * np.log1p(relative / 4)
        reward -= self._per_cell(self._zone_sums(reward * relative * self.share))
        push = self._per_cell(sharpening * self.weight / mean) * reward
        return (self._per_cell(pull / mean) - push) * self.share

    @cached_property
    def _contrasts(self) -> Floats:
        """An error that neighbours share is regional, and correction removes it anyway."""
        zones = len(self.target)
        matrix = np.eye(zones, dtype=np.float32)
        if zones > 3:
            near = nearest(self.centres, self.centres, _NEIGHBOURS + 1)[:, 1:]
            matrix[np.arange(zones)[:, None], near] -= _SHARED_ERROR / near.shape[1]
        return matrix

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.cells_per_zone) - self.cells_per_zone

    def _zone_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts)

    def _per_cell(self, values: Floats) -> Floats:
        return values.repeat(self.cells_per_zone)
