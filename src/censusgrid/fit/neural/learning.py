"""Train the first network on the groups' means, and each later stage on cells."""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.fit.blend.descent import descend
from censusgrid.fit.blend.networks import Networks
from censusgrid.fit.neural.model import Perceptron, Stage, fed_back, high_membership
from censusgrid.fit.neural.sample import Sample

_SCHEDULE = 120, 0.03
# Targets have a mean of 1. Far below this, all are as good as empty.
_EMPTY = 1e-3
# Brings the loss to the scale for which `descend` decays the weights.
_LOSS_SCALE = 5
# A cell is wholly settled from this part of the typical density.
_SETTLED = 0.05


@dataclass(frozen=True)
class Deviance:
    """Poisson's, of each group's mean. It is least at the expected count, even among many zeros."""

    group: Ints
    share: Floats
    target: Floats
    weight: Floats

    def slope(self, density: Floats, sharpening: float) -> Floats:
        mean = sum_by(self.group, density * self.share, len(self.target))
        pull = self.weight * (mean - self.target) / (mean + _EMPTY)
        return (pull[self.group] * self.share).astype(np.float32)


@dataclass(frozen=True)
class Learner:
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
