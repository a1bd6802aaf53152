"""Fit `blend`, one ensemble per year."""

from dataclasses import replace
from functools import partial

import numpy as np

from censusgrid.core.threads import in_order
from censusgrid.covariates.stack import shared_layers
from censusgrid.fit.blend.diagnosis import importance, train_and_test_r2
from censusgrid.fit.blend.ensemble import Trainer
from censusgrid.fit.blend.features import read_features
from censusgrid.fit.blend.model import BlendModel, Uniform
from censusgrid.fit.blend.networks import Networks
from censusgrid.fit.blend.pool import choose_zones, draw_pool
from censusgrid.fit.blend.scaling import Scaling
from censusgrid.fit.findings import Diagnosis, Importance
from censusgrid.fit.task import Fit, Model, Task, year_by_year


def fit(task: Task) -> Fit:
    return year_by_year(task, _fit_year)


def _fit_year(task: Task, year: int) -> tuple[Model, Diagnosis]:
    evidence, members = task.years[year], task.settings.members
    land, knowledge = evidence.land, evidence.knowledge
    count, habitable = knowledge.training.count, knowledge.training.sums(land.unit_habitable)
    layers, usable = shared_layers([evidence.covariates]), habitable > 0
    if not layers or np.count_nonzero(count[usable]) < 2:
        return Uniform(), Diagnosis.unlearned(year)

    random, *streams = np.random.default_rng(task.seed).spawn(members + 1)
    centres = knowledge.zone_centres(land.unit_area)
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
