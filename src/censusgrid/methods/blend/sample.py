"""The bounded sample of cells that `blend` learns from, and what its members are to achieve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by, systematic
from censusgrid.core.threads import in_order
from censusgrid.covariates.stack import Blocks
from censusgrid.methods.blend.inputs import Inputs, Reader
from censusgrid.methods.task import Evidence

_SURVEY_CELLS = 60_000
_SAMPLE_CELLS = 120_000
_CELLS_PER_ZONE = 150, 2500
_OTHER_CELLS, _LEAST_PER_OTHER_ZONE = 200_000, 8
_PATCH_ZONES = 16
# How much more often cells are drawn for holding much of a count than for much of another layer.
_COUNT_APPEAL = 3
_BARE_APPEAL = 0.2

_NEIGHBOURS = 6
_SHARED_ERROR = 0.6
_WEIGHT_EXPONENT = 0.35
_HUBER = 0.23
# Far below this part of the mean count, all zones are as good as empty.
_EMPTY = 0.07
# Without this term, or with a much stronger prior, a zone's people collapse onto a few cells.
_SPIKE_PENALTY = 1.8


def nearest(points: Floats, others: Floats, count: int) -> Ints:
    """For each of a few hundred `points` at most, the closest `others` in order."""
    squared = (points[:, :1] - others[:, 0]) ** 2 + (points[:, 1:] - others[:, 1]) ** 2
    return np.argsort(squared, axis=1, kind="stable")[:, :count]


def in_patches(centres: Floats, usable: Bools, most: int, random: np.random.Generator) -> Bools:
    """At most so many zones, in patches, since the loss compares a zone with its neighbours."""
    candidates = np.flatnonzero(usable)
    if len(candidates) <= most:
        return usable
    seeds = random.choice(candidates, most // _PATCH_ZONES, replace=False)
    chosen = np.zeros(len(usable), bool)
    chosen[candidates[nearest(centres[seeds], centres[candidates], _PATCH_ZONES)]] = True
    return chosen


@dataclass(frozen=True)
class Survey:
    """A first look at one year's layers."""

    values: Floats
    """By layer and sampled cell."""
    weight: Floats
    """Per sampled cell. Each zone weighs the same, so towns are not lost in the countryside."""
    zone_means: Floats
    """By layer and zone, above the layer's minimum."""
    zone_of_block: Ints
    """-1 outside the study."""

    @classmethod
    def of(cls, evidence: Evidence, names: Sequence[str], seed: int, threads: int) -> Self:
        partition, zones = evidence.partition, evidence.known_counts.training
        area, blocks = zones.sums(partition.unit_habitable), Blocks(partition.grid.extent())
        per_area = ratio(np.array(_SURVEY_CELLS / len(zones)), area)
        least = np.array([evidence.covariates.layers[name].minimum for name in names])

        def of_window(window: int) -> tuple[Floats, Floats, Floats, Ints, Ints]:
            pieces, random = partition.pieces(window), np.random.default_rng([seed, window])
            zone = zones.of_unit[pieces.unit]
            values = evidence.covariates.read(pieces.frame, names)
            values = values.reshape(len(names), pieces.frame.cells).take(pieces.cell, axis=1)
            chance = pieces.habitable * per_area[zone]
            drawn, stands_for = systematic(np.arange(len(zone)), chance, random)
            sums = sum_by(zone, (values * pieces.habitable).T, len(zones))
            block = blocks.of(pieces.frame).take(pieces.cell)
            return values[:, drawn], chance[drawn] * stands_for, sums, block, zone

        samples, weights, totals = [], [], np.zeros((len(zones), len(names)))
        zone_of_block = np.full(blocks.count, -1, np.int32)
        for values, weight, sums, block, zone in in_order(
            of_window, partition.grid.windows, threads
        ):
            samples.append(values)
            weights.append(weight)
            totals += sums
            zone_of_block[block] = zone
        means = (ratio(totals.T, area) - least[:, None]).clip(0)
        return cls(np.hstack(samples), np.hstack(weights), means, zone_of_block)


@dataclass(frozen=True)
class Drawn:
    """Cells of every zone that has habitable land, sorted by zone, and by appeal within it."""

    features: Floats
    zone: Ints
    share: Floats
    """The part of its zone's habitable area that a cell stands for."""
    places: Floats
    """x and y of the cells."""


def draw(
    evidence: Evidence, survey: Survey, reader: Reader, learned: Bools, seed: int, threads: int
) -> Drawn:
    """Many cells of the zones that are `learned` from, and a few of the others.

    A cell is drawn more often where a layer is high for its zone, so that no village is missed.
    The counts have no say, or one more person would change the sample, and with it the whole map.
    """
    partition, zones = evidence.partition, evidence.known_counts.training
    many = np.clip(_SAMPLE_CELLS / max(learned.sum(), 1), *_CELLS_PER_ZONE)
    few = np.clip(_OTHER_CELLS / len(zones), _LEAST_PER_OTHER_ZONE, many)
    per_area = ratio(np.where(learned, many, few), zones.sums(partition.unit_habitable))
    layers = [evidence.covariates.layers[name] for name in reader.names]
    say = np.array([_COUNT_APPEAL if layer.nature == "count" else 1 for layer in layers])
    # Blur carries some of a layer into zones that have none of their own.
    overall = np.array([layer.mean - layer.minimum for layer in layers])[:, None]
    per_amount = ratio(say[:, None] / max(say.sum(), 1), survey.zone_means + 0.05 * overall)
    per_amount = per_amount.astype(np.float32)

    def of_window(window: int) -> tuple[Floats, Ints, Floats, Floats, Floats]:
        pieces, random = partition.pieces(window), np.random.default_rng([seed, window, 1])
        zone = zones.of_unit[pieces.unit]
        features = reader.read(evidence.covariates, pieces.frame, pieces.cell)
        appeal = np.einsum("ij,ij->j", features[0], per_amount.take(zone, axis=1))
        appeal = _BARE_APPEAL + appeal if layers else appeal + 1
        chance = pieces.habitable * per_area[zone] * appeal
        drawn, stands_for = systematic(_by_zone(zone, appeal), chance, random)
        area, places = pieces.habitable[drawn] * stands_for, np.stack(pieces.centres(drawn))
        return features.take(drawn, axis=-1), zone[drawn], area, appeal[drawn], places

    parts = zip(*in_order(of_window, partition.grid.windows, threads), strict=True)
    features, zone, area, appeal, places = (np.concatenate(part, axis=-1) for part in parts)
    order, share = _by_zone(zone, appeal), area / sum_by(zone, area)[zone]
    return Drawn(*(each.take(order, axis=-1) for each in (features, zone, share, places)))


def _by_zone(zone: Ints, appeal: Floats) -> Ints:
    """Even steps along this order stratify a zone's sample. Whole ranks sort fast."""
    rank = (24 * np.log2(appeal / _BARE_APPEAL)).clip(0, 255).astype(np.uint8)
    order = np.argsort(rank, kind="stable")
    return order[np.argsort(zone[order], kind="stable")]


def zone_weights(count: Floats) -> Floats:
    """A large count is surer than a small one, but far from in proportion."""
    return (count + 0.01 * count.mean()) ** _WEIGHT_EXPONENT


def nearly_empty(count: Floats) -> float:
    return _EMPTY * float(count.mean())


@dataclass(frozen=True)
class Sample:
    """Cells sorted by zone, with the zones' known densities. It is also the loss."""

    inputs: Inputs
    share: Floats
    cells_per_zone: Ints
    target: Floats
    """Per zone, relative to the typical density."""
    empty: Floats
    """Per zone: the density that `nearly_empty` makes there."""
    weight: Floats
    centres: Floats
    offset: Floats | float = 0.0
    """Per zone: the log of what these cells miss of the sample that they were thinned from."""

    @cached_property
    def zone(self) -> Ints:
        return np.arange(len(self.target)).repeat(self.cells_per_zone)

    @cached_property
    def say(self) -> Floats:
        """The weights, adding up to 1."""
        return (self.weight / self.weight.sum()).astype(np.float32)

    @property
    def effective_zones(self) -> float:
        """So many zones of equal weight would tell as much."""
        return 1 / float(self.say @ self.say)

    def sums(self, values: Floats) -> Floats:
        """Per zone, along the last axis."""
        starts = np.cumsum(self.cells_per_zone) - self.cells_per_zone
        return np.add.reduceat(values, starts, axis=-1)

    def per_cell(self, values: Floats) -> Floats:
        return values.repeat(self.cells_per_zone)

    def means(self, density: Floats) -> Floats:
        return self.sums(density * self.share) + self.empty

    def log_ratios(self, density: Floats) -> Floats:
        """Of each zone's predicted to its known count."""
        return np.log(self.means(density) / (self.target + self.empty)) + self.offset

    def error(self, log_ratios: Floats) -> float:
        """The mean size of the errors that neighbours do not share."""
        return float(self.say @ np.abs(self.contrasts @ log_ratios))

    def thinned(self, zones: Bools, per_zone: float, random: np.random.Generator) -> "Sample":
        chance = self.per_cell(zones * per_zone / self.cells_per_zone)
        cells, _ = systematic(np.arange(len(chance)), chance, random)
        zone, share = self.zone[cells], self.share[cells]
        share = (share / sum_by(zone, share)[zone]).astype(np.float32)
        sizes = np.bincount(zone, minlength=len(zones))[zones]
        per_zone_figures = self.target, self.empty, self.weight, self.centres
        return Sample(self.inputs.take(cells), share, sizes, *(v[zones] for v in per_zone_figures))

    def weighted(self, relevance: Floats) -> Self:
        return replace(self, inputs=self.inputs.weighted(relevance))

    def matched(self, density: Floats, log_ratios: Floats) -> Self:
        """With the offset that gives this density these ratios.

        Left in, the noise of a thin sample's sums would flatten what is learned.
        """
        return replace(self, offset=self.offset + log_ratios - self.log_ratios(density))

    def stiffness(self, errors: Floats) -> Floats:
        """The gradient of the loss per unit of error. It falls for large errors."""
        return self.say / np.hypot(errors, np.float32(_HUBER))

    def gradient(self, density: Floats, sharpening: float) -> Floats:
        """Of the loss, at each cell's density."""
        mean, errors = self.means(density), self.contrasts @ self.log_ratios(density)
        pull = self.contrasts.T @ (self.stiffness(errors) * errors)

        # Sums are content with an even spread, but real land is mostly empty or settled.
        relative = density / self.per_cell(mean)
        reward = 4 * relative / (relative + 1) - _SPIKE_PENALTY * np.log1p(relative / 4)
        # A lone village in a vast zone is no spike to be flattened.
        reward = reward.clip(0)
        reward -= self.per_cell(self.sums(reward * relative * self.share))
        push = self.per_cell(sharpening * self.say / mean) * reward
        return (self.per_cell(pull / mean) - push) * self.share

    @cached_property
    def contrasts(self) -> Floats:
        """An error that neighbours share is regional, and correction removes it anyway."""
        zones = len(self.target)
        matrix = np.eye(zones, dtype=np.float32)
        if zones > 3:
            near = nearest(self.centres, self.centres, _NEIGHBOURS + 1)[:, 1:]
            # A neighbour with little say, being tiny or badly mapped, has an error of its own.
            weight = np.minimum(self.weight[near] / (0.2 * self.weight[:, None]), 1)
            matrix[np.arange(zones)[:, None], near] -= _SHARED_ERROR * weight / near.shape[1]
        return matrix


def relevance(sample: Sample) -> Floats:
    """Per layer, from 0 to 1. The prior would sharpen any layer into the map, even pure noise.

    A layer counts if its zone means go with the counts more than the best of so many layers would
    by chance, or if within zones it goes with a layer that does.
    """
    levels, zones = sample.inputs.levels[0], sample.effective_zones
    means = sample.sums(levels * sample.share)
    columns = sample.contrasts @ np.vstack([means, np.log(sample.target + sample.empty)]).T
    columns = columns - sample.say @ columns.astype(float)
    columns = ratio(columns, np.sqrt(sample.say @ columns**2))
    correlation = np.abs(sample.say * columns[:, -1] @ columns[:, :-1])
    t = correlation * np.sqrt(zones / (1.001 - correlation**2))
    chance = math.sqrt(2 * math.log(len(levels)))
    own = np.maximum(_ramp(t, chance - 0.3, chance + 1.2), _ramp(t, 0.8 * t.max(), t.max() + 1e-9))

    within = (levels - means.repeat(sample.cells_per_zone, axis=1)) * np.sqrt(sample.share)
    total, squares = np.zeros((2, len(levels), len(levels)))
    for part in np.split(within, np.cumsum(sample.cells_per_zone)[:-1], axis=1):
        covariance = part @ part.T
        spread = np.sqrt(covariance.diagonal() + 1e-4)
        total += (together := covariance / spread / spread[:, None])
        squares += together**2
    # This cannot exceed the root of the number of zones.
    agreement = ratio(np.abs(total), np.sqrt(squares)) * (1 - np.eye(len(levels)))
    clear = min(4.2, 0.72 * math.sqrt(len(sample.target)))
    return np.maximum(own, (_ramp(agreement, 0.7 * clear, clear) * own).max(axis=1))


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
