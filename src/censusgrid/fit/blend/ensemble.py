"""Make the members differ: in their cells, their layers and the weight they give each zone."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.core.sampling import systematic
from censusgrid.fit.blend.descent import descend
from censusgrid.fit.blend.networks import Networks
from censusgrid.fit.blend.objective import Objective
from censusgrid.fit.blend.pool import Pool

_BATCH_CELLS = 7000
# With fewer, the noise in a zone's sampled sum flattens what is learned.
_CELLS_PER_ZONE = 60, 400
_LAYER_SHARE = 0.9
_CONTEXT_DECAY = 1.5
_SHARPENING_AT_100_METRES = 0.12
_SCHEDULE, _PILOT_SCHEDULE = (120, 0.03), (40, 0.06)


@dataclass(frozen=True)
class Trainer:
    pool: Pool
    """With scaled features."""
    count: Floats
    density: Floats
    centres: Floats
    cell_size: float
    appeal: Floats
    """Per cell of the pool: how much more often than its area warrants it is drawn."""
    order: Ints

    @classmethod
    def of(
        cls, pool: Pool, count: Floats, habitable: Floats, centres: Floats, cell_size: float
    ) -> Self:
        density = ratio(count, habitable)
        lived = density > 0
        typical = np.exp(np.average(np.log(density[lived]), weights=count[lived]))
        cells = len(pool.zone)
        return cls(
            pool, count, density / typical, centres, cell_size, np.ones(cells), np.arange(cells)
        )

    def piloted(self, zones: Bools, random: np.random.Generator) -> Self:
        """A short first run tells where people are, so that members see those cells more often."""
        pool = self.pool
        guess = self.member(zones, random, _PILOT_SCHEDULE, 1).density(pool.features)
        guess = guess / sum_by(pool.zone, guess * pool.share)[pool.zone]
        return replace(self, appeal=1 + guess, order=np.lexsort((guess, pool.zone)))

    def member(
        self,
        zones: Bools,
        random: np.random.Generator,
        schedule: tuple[int, float] = _SCHEDULE,
        layer_share: float = _LAYER_SHARE,
    ) -> Networks:
        pool = self.pool
        size = pool.share * self.appeal
        per_zone = np.clip(_BATCH_CELLS / zones.sum(), *_CELLS_PER_ZONE)
        chance = size * ratio(per_zone * zones, sum_by(pool.zone, size, len(zones)))[pool.zone]
        cells, stands_for = systematic(self.order, chance, random)
        present, cells_per_zone = np.unique(pool.zone[cells], return_counts=True)

        weight = (self.count[present] + 0.01 * self.count.mean()) ** 0.6
        weight *= random.gamma(3, size=len(present))
        figures = pool.share[cells] * stands_for, self.density[present], weight / weight.sum()
        share, target, weight = (each.astype(np.float32) for each in figures)
        objective = Objective(cells_per_zone, share, target, weight, self.centres[present])

        layers = len(pool.features) // 2
        used = np.flatnonzero(
            (random.permutation(layers) < math.ceil(layer_share * layers)).repeat(2)
        )
        # Fewer large cells are empty.
        sharpening = _SHARPENING_AT_100_METRES * min(max((100 / self.cell_size) ** 0.25, 2 / 3), 1)
        inputs, decay = (
            pool.features.take(cells, axis=1)[used],
            np.where(used % 2, _CONTEXT_DECAY, 1),
        )
        weights, output = descend(inputs, objective, decay, sharpening, schedule, random)
        hidden = np.zeros((len(weights), 2 * layers + 1), np.float32)
        hidden[:, [*used, -1]] = weights
        return Networks(hidden[None], output[None])
