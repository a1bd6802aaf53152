"""Fit `neural` or `neural_staged`: first on the means of groups of cells, then on cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from censusgrid.config.methods import NeuralStaged
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.scores import r_squared
from censusgrid.covariates.stack import shared_layers
from censusgrid.methods.cells import draw_cells
from censusgrid.methods.findings import Diagnosis, Importance, percentages, rise_in_loss
from censusgrid.methods.networks import Networks, Scaling, descend
from censusgrid.methods.neural.model import (
    Features,
    Inputs,
    NeuralModel,
    Perceptron,
    Stage,
    Uniform,
    fed_back,
    high_membership,
)
from censusgrid.methods.task import Evidence, Fit, Model, Task, fit_years

_IMPORTANCE_CELLS = 4000
_SCHEDULE = 120, 0.03
# Targets have a mean of 1. Far below this, all are as good as empty.
_EMPTY = 1e-3
# Brings the loss to the scale for which `descend` decays the weights.
_LOSS_SCALE = 5
# A cell is wholly settled from this part of the typical density.
_SETTLED = 0.05
CELLS_PER_GROUP = 60
"""Enough to stand for a group that has more."""


def fit(task: Task) -> Fit:
    return fit_years(task, _fit, task.settings.pool_years)


def _fit(task: Task, years: list[int]) -> tuple[Model, Diagnosis]:
    stacks, settings = [task.years[year].covariates for year in years], task.settings
    rounds = settings.rounds if isinstance(settings, NeuralStaged) else 0
    features = Features(shared_layers(stacks), across_scales=rounds > 0)
    unlearned = Uniform(), Diagnosis.unlearned(*years)
    samples = filter(None, (_sample(task, year, features) for year in years))
    if not features.layers or not (parts := list(samples)):
        return unlearned
    sample, described = Sample.joined(parts), [stacks[0].layers[name] for name in features.layers]
    inputs = Inputs.spanning(
        sample.features, Scaling.of(sample.features, described, sample.cell_area)
    )
    if not len(inputs.varying):
        return unlearned

    random = np.random.default_rng(task.seed)
    trainer = Trainer(sample, inputs.of(sample.features), settings.neurons, random)
    model = NeuralModel(features, inputs, trainer.first(), [])
    for _ in range(rounds):
        model.stages.append(trainer.stage(model.density(sample.features)))

    means = sample.means(model.density(sample.features))
    score = r_squared(means, sample.density)
    importances = [
        Importance(name, percent, True)
        for name, percent in zip(features.layers, _importance(model, sample, random), strict=True)
    ]
    return model, Diagnosis(years, len(means), score, math.nan, {}, importances)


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


def _sample(task: Task, year: int, features: Features) -> Sample | None:
    evidence, sample = task.years[year], None
    if task.training_grid:
        # Imported only when needed, since numba and scipy would slow every other fit.
        from censusgrid.methods.neural.training_grid import sample_grid

        sample = sample_grid(task.training_grid.at(year), evidence, features, task)
    sample = sample or sample_zones(evidence, features, task)
    return sample if sample and sample.density.any() else None


def _importance(model: NeuralModel, sample: Sample, random: np.random.Generator) -> list[float]:
    """Per layer: how much the estimate changes when it is shuffled, in % of all such changes."""
    cells = random.permutation(len(sample.group))[:_IMPORTANCE_CELLS]
    features, area = sample.features.take(cells, axis=1), sample.cell_area[cells]
    baseline = model.density(features)

    def change(rows: Floats) -> float:
        return float(abs(model.density(rows.T) - baseline) @ area)

    pairs = np.arange(len(features)) // 2
    return percentages(rise_in_loss(change, features.T, layer_of_column=pairs)).tolist()


@dataclass(frozen=True)
class Deviance:
    """Poisson's, of each group's mean. It is least at the expected count, even among many zeros."""

    group: Ints
    share: Floats
    target: Floats
    weight: Floats

    def gradient(self, density: Floats, sharpening: float) -> Floats:
        mean = sum_by(self.group, density * self.share, len(self.target))
        pull = self.weight * (mean - self.target) / (mean + _EMPTY)
        return (pull[self.group] * self.share).astype(np.float32)


@dataclass(frozen=True)
class Trainer:
    sample: Sample
    inputs: Floats
    neurons: int
    random: np.random.Generator

    def first(self) -> Perceptron:
        sample = self.sample
        return self._network(self.inputs, sample.group, sample.share, sample.density, sample.area)

    def stage(self, estimate: Floats) -> Stage:
        sample, area = self.sample, self.sample.cell_area
        # A cell's own count where it is a group by itself; else its group's, shared as estimated.
        target = estimate * ratio(sample.density, sample.means(estimate))[sample.group]
        typical, typical_target = (
            float(np.quantile(each, 0.5, weights=target * area, method="inverted_cdf"))
            for each in (estimate, target)
        )
        inputs, high = fed_back(self.inputs, estimate, typical), high_membership(estimate, typical)
        settled = (target / (_SETTLED * typical_target)).clip(max=1)
        if_settled = ratio(target, settled)
        return Stage(
            typical,
            self._of_cells(inputs, settled, area),
            self._of_cells(inputs, if_settled, area * settled * (1 - high)),
            self._of_cells(inputs, if_settled, area * settled * high),
        )

    def _of_cells(self, inputs: Floats, target: Floats, weight: Floats) -> Perceptron:
        used = np.flatnonzero(weight)
        alone = np.arange(len(used)), np.ones(len(used))
        return self._network(inputs.take(used, axis=1), *alone, target[used], weight[used])

    def _network(
        self, inputs: Floats, group: Ints, share: Floats, target: Floats, weight: Floats
    ) -> Perceptron:
        level = float(np.average(target, weights=weight))
        loss = Deviance(group, share, target / level, _LOSS_SCALE * weight / weight.sum())
        decay = np.ones(len(inputs))
        hidden, output = descend(inputs, loss, decay, 0, _SCHEDULE, self.random, self.neurons)
        return Perceptron(Networks(hidden[None], output[None]), level)


def sample_zones(evidence: Evidence, features: Features, task: Task) -> Sample | None:
    """Each zone is a group. None if too few are inhabited to tell one density from another."""
    zones, size = evidence.known_counts.training, task.settings.sample
    habitable = zones.sums(evidence.partition.unit_habitable)
    usable = np.random.default_rng(task.seed).permutation(np.flatnonzero(habitable))
    wanted = np.isin(np.arange(len(zones)), usable[: size // CELLS_PER_GROUP])
    if np.count_nonzero(zones.count[wanted]) < 2:
        return None
    read = partial(features.read, evidence.covariates)
    pool = draw_cells(evidence, read, wanted, task.seed, task.threads, size / wanted.sum())
    present, group = np.unique(pool.zone, return_inverse=True)
    density = ratio(zones.count, habitable)
    return Sample(pool.features, group, pool.share, density[present], habitable[present])
