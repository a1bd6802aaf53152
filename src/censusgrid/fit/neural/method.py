"""Fit `neural` or `neural_staged`, once per year."""

import math

import numpy as np

from censusgrid.config.neural import NeuralStaged
from censusgrid.core.arrays import Floats
from censusgrid.core.scores import r_squared
from censusgrid.covariates.stack import shared_layers
from censusgrid.fit.blend.model import Uniform
from censusgrid.fit.blend.scaling import Scaling
from censusgrid.fit.findings import Diagnosis, Importance
from censusgrid.fit.importance import percentages, rise_in_loss
from censusgrid.fit.neural.features import Features
from censusgrid.fit.neural.learning import Learner
from censusgrid.fit.neural.model import Inputs, NeuralModel
from censusgrid.fit.neural.sample import Sample, sample_zones
from censusgrid.fit.task import Fit, Model, Task, year_by_year

_IMPORTANCE_CELLS = 4000


def fit(task: Task) -> Fit:
    return year_by_year(task, _fit_year)


def _fit_year(task: Task, year: int) -> tuple[Model, Diagnosis]:
    covariates, settings = task.years[year].covariates, task.settings
    rounds = settings.rounds if isinstance(settings, NeuralStaged) else 0
    features = Features(shared_layers([covariates]), across_scales=rounds > 0)
    unlearned = Uniform(), Diagnosis.unlearned(year)
    if not features.layers or (sample := _sample(task, year, features)) is None:
        return unlearned
    described = [covariates.layers[name] for name in features.layers]
    inputs = Inputs.spanning(
        sample.features, Scaling.of(sample.features, described, sample.cell_area)
    )
    if not len(inputs.varying):
        return unlearned

    random = np.random.default_rng(task.seed)
    learner = Learner(sample, inputs.of(sample.features), settings.neurons, random)
    model = NeuralModel(features, inputs, learner.first(), [])
    for _ in range(rounds):
        model.stages.append(learner.stage(model.density(sample.features)))

    means = sample.means(model.density(sample.features))
    score = r_squared(means, sample.density)
    importances = [
        Importance(name, percent, True)
        for name, percent in zip(features.layers, _importance(model, sample, random), strict=True)
    ]
    return model, Diagnosis([year], len(means), score, math.nan, {}, importances)


def _sample(task: Task, year: int, features: Features) -> Sample | None:
    evidence, sample = task.years[year], None
    if task.training_grid:
        # Imported only when needed, since numba and scipy would slow every other fit.
        from censusgrid.fit.neural.training_grid import sample_grid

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
