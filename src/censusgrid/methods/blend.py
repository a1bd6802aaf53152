"""`blend`: an ensemble of networks that learns from the sums of zones."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from censusgrid.core.arrays import (
    Arrays,
    Bools,
    Floats,
    Ints,
    once_per_run,
    ratio,
    sum_by,
    systematic,
)
from censusgrid.core.scores import r_squared
from censusgrid.core.threads import in_order
from censusgrid.covariates.stack import shared_layers
from censusgrid.methods.cells import Pool, choose_zones, draw_pool, nearest, read_features
from censusgrid.methods.findings import Diagnosis, Importance
from censusgrid.methods.networks import Networks, Scaling, descend
from censusgrid.methods.task import Evidence, Fit, Model, Task, year_by_year

_BATCH_CELLS = 7000
# With fewer, the noise in a zone's sampled sum flattens what is learned.
_CELLS_PER_ZONE = 60, 400
_LAYER_SHARE = 0.9
_CONTEXT_DECAY = 1.5
_SHARPENING_AT_100_METRES = 0.12
_SCHEDULE, _PILOT_SCHEDULE = (120, 0.03), (40, 0.06)
_NEIGHBOURS = 6
_SHARED_ERROR = 0.7
_HUBER = 0.2
# Densities are relative to the typical one. Far below this, all are as good as empty.
_EMPTY = 1e-3
# Without this term, or with a much stronger prior, a zone's people collapse onto a few cells.
_SPIKE_PENALTY = 1.5
_TEST_SHARE = 0.25
_IMPORTANCE_CELLS = 8000
_IMPORTANCE_ZONES = 400


def fit(task: Task) -> Fit:
    return year_by_year(task, _fit_year)


def _fit_year(task: Task, year: int) -> tuple[Model, Diagnosis]:
    evidence, members = task.years[year], task.settings.members
    partition, known_counts = evidence.partition, evidence.known_counts
    count, habitable = (
        known_counts.training.count,
        known_counts.training.sums(partition.unit_habitable),
    )
    layers, usable = shared_layers([evidence.covariates]), habitable > 0
    if not layers or np.count_nonzero(count[usable]) < 2:
        return Uniform(), Diagnosis.unlearned(year)

    random, *streams = np.random.default_rng(task.seed).spawn(members + 1)
    centres = known_counts.zone_centres(partition.unit_area)
    zones = [choose_zones(centres, usable, stream) for stream in streams]
    wanted = np.any(zones, axis=0)
    read = partial(read_features, evidence.covariates, layers)
    pool = draw_pool(evidence, read, wanted, task.seed, task.threads)
    described = [evidence.covariates.layers[name] for name in layers]
    scaling = Scaling.of(pool.features, described, pool.share)
    pool = replace(pool, features=scaling.apply(pool.features))

    trainer = Trainer.of(pool, count, habitable, centres, task.resolution).piloted(zones[0], random)
    trained = in_order(
        lambda at: trainer.member(zones[at], streams[at]), range(members), task.threads
    )
    networks = Networks.joined(list(trained))

    percent = importance(trainer, networks, random, task.threads).tolist()
    importances = [
        Importance(name, share, True) for name, share in zip(layers, percent, strict=True)
    ]
    scores = train_and_test_r2(trainer, zones[0], random)
    diagnosis = Diagnosis([year], int(wanted.sum()), *scores, {}, importances)
    return BlendModel(layers, scaling, networks), diagnosis


@dataclass(frozen=True)
class BlendModel:
    layers: list[str]
    scaling: Scaling
    networks: Networks

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        features = read_features(evidence.covariates, self.layers, pieces.frame, pieces.cell)
        return {"density": once_per_run(self._density, features)}

    def _density(self, features: Floats) -> Floats:
        return self.networks.density(self.scaling.apply(features))


class Uniform:
    """With nothing to learn from, the kriged residuals alone shape the map."""

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        return {"density": np.ones(len(evidence.partition.pieces(window).cell))}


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


def train_and_test_r2(
    trainer: Trainer, zones: Bools, random: np.random.Generator
) -> tuple[float, float]:
    """Of zone densities, by one more network that is not shown a quarter of the zones."""
    order = random.permutation(np.flatnonzero(zones))
    test, train = np.split(order, [int(_TEST_SHARE * len(order))])
    pool, shown = trainer.pool, np.isin(np.arange(len(zones)), train)
    density = trainer.member(shown, random).density(pool.features)
    means = sum_by(pool.zone, density * pool.share, len(zones))
    # Training leaves the overall level loose, since correction sets it.
    means *= trainer.density[train].sum() / means[train].sum()
    return r_squared(means[train], trainer.density[train]), r_squared(
        means[test], trainer.density[test]
    )


def importance(
    trainer: Trainer, networks: Networks, random: np.random.Generator, threads: int
) -> Floats:
    """Per layer: the people who move within their zones when it is shuffled, in % of all such."""
    pool = trainer.pool
    zones = random.permutation(np.unique(pool.zone))[:_IMPORTANCE_ZONES]
    cells = random.permutation(np.flatnonzero(np.isin(pool.zone, zones)))[:_IMPORTANCE_CELLS]
    inputs, zone, share = pool.features.take(cells, axis=1), pool.zone[cells], pool.share[cells]

    def people(layer: int | None) -> Floats:
        shuffled = inputs.copy()
        if layer is not None:
            pair = slice(2 * layer, 2 * layer + 2)
            shuffled[pair] = np.roll(inputs[pair], 1, axis=1)
        weight = networks.density(shuffled) * share
        return weight * trainer.count[zone] / sum_by(zone, weight)[zone]

    baseline, *variants = in_order(people, [None, *range(len(inputs) // 2)], threads)
    moved = np.abs(np.array(variants) - baseline).sum(axis=1)
    return 100 * ratio(moved, moved.sum())
