"""The bounded sample of zones and cells that `blend` learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.core.grid import Frame
from censusgrid.core.sampling import systematic
from censusgrid.core.threads import in_order
from censusgrid.fit.task import Evidence

_POOL_CELLS = 200_000
_MIN_CELLS_PER_ZONE = 120
_MEMBER_ZONES = 160
_PATCH_ZONES = 16


@dataclass(frozen=True)
class Pool:
    """Sampled cells, sorted by zone."""

    features: Floats
    zone: Ints
    share: Floats
    """The part of its zone's habitable area that a cell stands for."""


def nearest(points: Floats, others: Floats, count: int) -> Ints:
    """For each of a few hundred `points` at most, the closest `others` in order."""
    squared = (points[:, :1] - others[:, 0]) ** 2 + (points[:, 1:] - others[:, 1]) ** 2
    return np.argsort(squared, axis=1, kind="stable")[:, :count]


def choose_zones(centres: Floats, usable: Bools, random: np.random.Generator) -> Bools:
    """One member's zones. Of very many, patches: the loss compares a zone with its neighbours."""
    candidates = np.flatnonzero(usable)
    if len(candidates) <= _MEMBER_ZONES:
        return usable
    seeds = random.choice(candidates, _MEMBER_ZONES // _PATCH_ZONES, replace=False)
    chosen = np.zeros(len(usable), bool)
    chosen[candidates[nearest(centres[seeds], centres[candidates], _PATCH_ZONES)]] = True
    return chosen


def draw_pool(
    evidence: Evidence,
    read: Callable[[Frame, Ints], Floats],
    wanted: Bools,
    seed: int,
    threads: int,
    per_zone: float | None = None,
) -> Pool:
    """About equally many cells from each wanted zone, with the features that `read` gives."""
    land, zones = evidence.land, evidence.knowledge.training
    per_zone = per_zone or max(_POOL_CELLS / wanted.sum(), _MIN_CELLS_PER_ZONE)
    per_area = ratio(per_zone * wanted, zones.sums(land.unit_habitable))

    def of_window(window: int) -> tuple[Floats, Ints, Floats]:
        pieces, random = land.pieces(window), np.random.default_rng([seed, window])
        zone = zones.of_unit[pieces.unit]
        order = np.argsort(zone, kind="stable")
        drawn, stands_for = systematic(order, pieces.habitable * per_area[zone], random)
        features = read(pieces.frame, pieces.cell[drawn])
        return features, zone[drawn], pieces.habitable[drawn] * stands_for

    parts = zip(*in_order(of_window, land.grid.windows, threads), strict=True)
    features, zone, area = (np.concatenate(part, axis=-1) for part in parts)
    order = np.argsort(zone, kind="stable")
    return Pool(features.take(order, axis=1), zone[order], (area / sum_by(zone, area)[zone])[order])
