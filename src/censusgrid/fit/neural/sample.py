"""What a network learns from: cells, in groups whose mean density is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.fit.blend.pool import draw_pool
from censusgrid.fit.neural.features import Features
from censusgrid.fit.task import Evidence, Task

CELLS_PER_GROUP = 60
"""Enough to stand for a group that has more."""


@dataclass(frozen=True)
class Sample:
    features: Floats
    group: Ints
    share: Floats
    """Per cell: the part of its group that it stands for."""
    density: Floats
    """Per group."""
    area: Floats
    """Per group: the habitable land that it stands for."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        firsts = np.cumsum([0, *(len(part.density) for part in parts[:-1])])
        columns = [
            (part.features, part.group + first, part.share, part.density, part.area)
            for part, first in zip(parts, firsts, strict=True)
        ]
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*columns, strict=True)))

    @property
    def cell_area(self) -> Floats:
        return self.share * self.area[self.group]

    def means(self, values: Floats) -> Floats:
        return sum_by(self.group, values * self.share, len(self.density))


def sample_zones(evidence: Evidence, features: Features, task: Task) -> Sample | None:
    """Each zone is a group. None if too few are inhabited to tell one density from another."""
    zones, size = evidence.knowledge.training, task.settings.sample
    habitable = zones.sums(evidence.land.unit_habitable)
    usable = np.random.default_rng(task.seed).permutation(np.flatnonzero(habitable))
    wanted = np.isin(np.arange(len(zones)), usable[: size // CELLS_PER_GROUP])
    if np.count_nonzero(zones.count[wanted]) < 2:
        return None
    read = partial(features.read, evidence.covariates)
    pool = draw_pool(evidence, read, wanted, task.seed, task.threads, size / wanted.sum())
    present, group = np.unique(pool.zone, return_inverse=True)
    density = ratio(zones.count, habitable)
    return Sample(pool.features, group, pool.share, density[present], habitable[present])
