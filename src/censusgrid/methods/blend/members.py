"""The members of the blend, and how their errors on hidden zones weigh them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio
from censusgrid.core.threads import in_order
from censusgrid.methods.blend.inputs import Inputs, quantile
from censusgrid.methods.blend.sample import Sample, in_patches
from censusgrid.methods.networks import Networks, descend

# What is around a cell is held back more than what is in it.
_DECAY_BY_SCALE = 1, 2.5, 1.5

_UNITS, _SCHEDULE = 12, (60, 0.05)
_NETWORK_DECAY, _NETWORK_SHARPENING = 0.012, 0.16
_NETWORK_ZONES, _NETWORK_CELLS, _NETWORK_CELLS_PER_ZONE = 208, 13_000, (40, 700)
_WEAK_TO_STRONG, _FIRMER, _SOFTER = (0.4, 0.65), 3, 0.2
_FOLDS = 6

_PRODUCT_CELLS, _PRODUCT_CELLS_PER_ZONE = 14_000, (30, 600)
_PRODUCT_STEPS, _REMATCH_STEPS, _RAMP_STEPS = 18, (3, 8, 13), 8
_LONGEST_STEP, _DAMPING, _LEAST_DAMPING = 1.5, 0.3, 0.002
_BASE_DECAY, _BIAS_DECAY, _BIAS = 1e-3, 0.05, 0.5
# Log weights of bases to start from, where that of a count is 0.
_OTHER_BASE, _BARE_LAND, _EMPTY_LAND = -1, -2, -14
# A layer that rests on its floor in this share of the land tells where there is nothing.
_TRUE_ZEROS = 0.03

_DECISIVENESS = 12
_MIDDLING_SKILL = 0.6
_LEAST_ERROR = 0.005
_NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Recipe:
    """One kind of `Product`."""

    bases: Literal["best", "all", "none"]
    """The amounts that it is in proportion to, besides the land itself."""
    decay: float
    """How hard its occupancy is held to the same value everywhere."""
    sharpening: float
    favour: float
    """The log of its weight against the networks', at equal errors and middling skill.

    Sums of zones reward a sharp map less than it deserves, so the networks get a head start."""
    favour_by_skill: float
    """How that changes with skill. With weak layers a sharp map is confidently wrong."""


RECIPES = {
    "proportional": Recipe("best", 0.05, 0.06, -3.6, 4),
    "additive": Recipe("all", 0.01, 0.2, -1.9, -5),
    "cautious": Recipe("none", 0.025, 0.06, -2.6, -12),
}


class Member(Protocol):
    def density(self, inputs: Inputs) -> Floats: ...


@dataclass(frozen=True)
class Candidate:
    """One kind of member, fitted to the samples of all years."""

    members: Sequence[Member]
    hidden_ratios: Sequence[Floats]
    """Per sample and zone: the log of its predicted to its known count, when it is hidden."""

    def density(self, inputs: Inputs) -> Floats:
        return np.mean([member.density(inputs) for member in self.members], axis=0)


@dataclass(frozen=True)
class Ensemble:
    networks: Networks

    def density(self, inputs: Inputs) -> Floats:
        return self.networks.density(inputs.rows)


@dataclass(frozen=True)
class Product:
    """People = a weighted sum of base amounts, times an occupancy that all the levels predict."""

    bases: Ints
    exact: bool
    parameters: Floats
    """The log weight of each base and of the land, then the occupancy's weights and bias."""

    def density(self, inputs: Inputs) -> Floats:
        terms, occupancy = self._factors(inputs)
        return terms.sum(axis=0) * occupancy

    def gradients(self, inputs: Inputs) -> Floats:
        """Of the density, by parameter and cell."""
        terms, occupancy = self._factors(inputs)
        gradients = np.empty((len(self.parameters), len(occupancy)), np.float32)
        np.multiply(terms, occupancy, out=gradients[: len(terms)])
        gradients[-1] = terms.sum(axis=0) * occupancy * (1 - occupancy)
        np.multiply(inputs.rows, gradients[-1], out=gradients[len(terms) : -1])
        return gradients

    def _factors(self, inputs: Inputs) -> tuple[Floats, Floats]:
        logs, weights = np.split(self.parameters.astype(np.float32), [len(self.bases) + 1])
        amounts = (inputs.exact if self.exact else inputs.amounts)[self.bases]
        terms = np.vstack([amounts, np.ones(amounts.shape[1], np.float32)]) * np.exp(logs)[:, None]
        logit = weights[:-1] @ inputs.rows + weights[-1]
        return terms, 1 / (1 + np.exp(-logit.clip(-20, 20)))


def fit_candidates(
    samples: Sequence[Sample],
    natures: Sequence[str],
    networks: int,
    cell_size: float,
    seed: int,
    threads: int,
) -> dict[str, Candidate]:
    """The networks, and a product of each recipe per sample. `natures` are those of the layers."""
    # Fewer large cells are empty.
    sharpening = min(max((100 / cell_size) ** 0.25, 2 / 3), 1)

    def of_recipe(recipe: Recipe) -> Candidate:
        fits = [fit_product(sample, natures, recipe, sharpening, seed) for sample in samples]
        return Candidate(*zip(*fits, strict=True))

    products = dict(zip(RECIPES, in_order(of_recipe, [*RECIPES.values()], threads), strict=True))
    # Weak layers get softer networks, which are held back harder.
    caution = float(np.interp(judge(samples, list(products.values()))[1], _WEAK_TO_STRONG, [1, 0]))
    priors = _NETWORK_DECAY * _FIRMER**caution, _NETWORK_SHARPENING * sharpening * _SOFTER**caution
    ensemble = _fit_ensemble(samples, products["additive"], networks, priors, seed, threads)
    return {"networks": ensemble, **products}


def fit_product(
    sample: Sample, natures: Sequence[str], recipe: Recipe, sharpening: float, seed: int
) -> tuple[Product, Floats]:
    """By Gauss and Newton. Also gives the log ratio that each zone would have if it were hidden.

    A fixed number of damped steps makes the result a smooth function of the counts, which that of
    scipy's solvers is not. The prior's gradient also has no residuals to give them.
    """
    bases, logs = _bases(sample, natures, recipe)
    decay = recipe.decay * np.repeat(_DECAY_BY_SCALE, len(natures))
    start = np.concatenate([logs, np.zeros(len(decay)), [_BIAS]])
    product = Product(bases, recipe.bases == "best", start)
    predicted = sample.sums(product.density(sample.inputs) * sample.share)
    start[: len(logs)] += math.log(sample.say @ sample.target / (sample.say @ predicted))
    precision = np.diag([*[_BASE_DECAY] * len(logs), *decay, _BIAS_DECAY])
    # The common level of the bases is all but free.
    precision[: len(logs), : len(logs)] -= 0.999 * _BASE_DECAY / len(logs)
    precision *= math.sqrt(100 / sample.effective_zones)
    damping = np.diag(_DAMPING * precision.diagonal() + _LEAST_DAMPING)

    per_zone = np.clip(_PRODUCT_CELLS / len(sample.target), *_PRODUCT_CELLS_PER_ZONE)
    thin = sample.thinned(np.ones(len(sample.target), bool), per_zone, np.random.default_rng(seed))
    for step in range(_PRODUCT_STEPS):
        density, gradients = product.density(thin.inputs), product.gradients(thin.inputs)
        if step in _REMATCH_STEPS:
            thin = thin.matched(density, sample.log_ratios(product.density(sample.inputs)))
        pull = thin.gradient(density, recipe.sharpening * sharpening * min(step / _RAMP_STEPS, 1))
        gradient = gradients @ pull + precision @ (product.parameters - start)
        gradients *= thin.share
        jacobian = (thin.contrasts @ (thin.sums(gradients) / thin.means(density)).T).astype(float)
        stiffness = thin.stiffness(thin.contrasts @ thin.log_ratios(density))
        curvature = jacobian.T @ (jacobian * stiffness[:, None]) + precision
        move = np.linalg.solve(curvature + damping, gradient)
        move /= math.hypot(1, np.abs(move).max() / _LONGEST_STEP)
        product = replace(product, parameters=product.parameters - move)

    # Near the optimum, hiding a zone raises its error by a factor that follows from its leverage.
    leverage = stiffness * (jacobian * np.linalg.solve(curvature, jacobian.T).T).sum(axis=1)
    ratios = sample.log_ratios(product.density(sample.inputs))
    return product, ratios + sample.contrasts @ ratios * leverage / (1.001 - leverage)


def _bases(sample: Sample, natures: Sequence[str], recipe: Recipe) -> tuple[Ints, Floats]:
    """The layers, and the log weights that they and the land start from."""
    if recipe.bases == "all":
        return np.arange(len(natures)), np.where(np.isin([*natures, ""], "count"), 0.0, _OTHER_BASE)
    errors = {}
    for layer in np.flatnonzero(np.isin(natures, ["count", "level"]) & (recipe.bases == "best")):
        amounts = sample.inputs.exact[layer]
        means = sample.sums(amounts * sample.share)
        if (both := (means > 0) & (sample.target > 0)).any():
            factor = quantile(sample.target[both] / means[both], sample.weight[both], 0.5)
            errors[layer] = sample.error(sample.log_ratios(factor * amounts))
    if not errors:
        return np.empty(0, int), np.zeros(1)
    best = min(errors, key=errors.__getitem__)
    zeros = sample.sums((sample.inputs.exact[best] == 0) * sample.share).mean()
    return np.array([best]), np.array([0.0, _EMPTY_LAND if zeros > _TRUE_ZEROS else _BARE_LAND])


def _fit_ensemble(
    samples: Sequence[Sample],
    pilot: Candidate,
    networks: int,
    priors: tuple[float, float],
    seed: int,
    threads: int,
) -> Candidate:
    """Each network learns one year, less a fold of its zones. `pilot` is any fair guess.

    `priors` are the decay of the weights and the sharpening.
    """
    streams, (decay, sharpening) = np.random.default_rng(seed).spawn(networks), priors
    piloted = [each.log_ratios(pilot.density(each.inputs)) for each in samples]

    def train(member: int) -> tuple[Networks, int, Bools, Floats]:
        (turn, year), random = divmod(member, len(samples)), streams[member]
        # The seed draws the cells. A network's zones and first weights are a fixed design.
        sample, design = samples[year], np.random.default_rng(member)
        own = in_patches(sample.centres, np.ones(len(sample.target), bool), _NETWORK_ZONES, design)
        hidden = own & (np.cumsum(own) % _FOLDS == (turn % min(_FOLDS, own.sum()) + 1) % _FOLDS)
        zones = own & ~hidden if np.count_nonzero(sample.target[own & ~hidden]) > 1 else own
        per_zone = np.clip(_NETWORK_CELLS / zones.sum(), *_NETWORK_CELLS_PER_ZONE)
        thin = sample.thinned(zones, per_zone, random)
        thin = thin.matched(pilot.density(thin.inputs), piloted[year][zones])
        rows, by_row = thin.inputs.rows, np.repeat(_DECAY_BY_SCALE, len(thin.inputs.amounts))
        layers = descend(
            rows, thin, by_row, sharpening, _SCHEDULE, design, _UNITS, decay, smooth=True
        )
        network = Networks(*(each[None] for each in layers))
        unseen = sample.thinned(hidden, len(sample.share), random)
        return network, year, hidden, unseen.log_ratios(network.density(unseen.inputs.rows))

    trained = list(in_order(train, range(networks), threads))
    sums, times = ([np.zeros(len(each.target)) for each in samples] for _ in range(2))
    for _, year, hidden, ratios in trained:
        sums[year][hidden] += ratios
        times[year] += hidden
    # A zone that no network hid takes the pilot's ratio, which favours neither.
    hidden_ratios = [
        np.where(number > 0, ratio(total, number), otherwise)
        for total, number, otherwise in zip(sums, times, pilot.hidden_ratios, strict=True)
    ]
    return Candidate([Ensemble(Networks.joined([each[0] for each in trained]))], hidden_ratios)


def judge(samples: Sequence[Sample], candidates: Sequence[Candidate]) -> tuple[Floats, float]:
    """Each one's error on hidden zones, and the skill: what the best saves of an even spread's."""

    def error(ratios: Sequence[Floats]) -> float:
        return float(np.mean([each.error(own) for each, own in zip(samples, ratios, strict=True)]))

    errors = np.array([error(each.hidden_ratios) for each in candidates]) + _LEAST_ERROR
    logs = [(np.log(each.target + each.empty), each.weight) for each in samples]
    even = error([values - quantile(values, weight, 0.5) for values, weight in logs])
    return errors, max(1 - errors.min() / (even + _LEAST_ERROR), 0)


def weigh(errors: Floats, skill: float) -> Floats:
    """A soft minimum of the errors: the networks' first, then those of the `RECIPES`."""
    above = skill - _MIDDLING_SKILL
    favours = [0, *(each.favour + each.favour_by_skill * above for each in RECIPES.values())]
    weights = np.exp(favours) * (errors.min() / errors) ** _DECISIVENESS
    # One that would hardly show is not worth the time of predicting it.
    weights = (weights / weights.sum() - _NEGLIGIBLE).clip(0)
    return weights / weights.sum()
