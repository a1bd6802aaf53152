"""Small networks with one hidden layer: their inputs' scaling, their training and their use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.covariates.stack import Layer

# Keeps the hidden layer of all members within the processor's cache.
_BLOCK_CELLS = 512
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.98
_COOLING_SHARE = 0.4
_BEND, _FAINT_SLOPE = 0.4, 2.5e-3
# The spread of a share that varies freely.
_TYPICAL_SHARE_SPREAD = 0.35
Spread = TypeVar("Spread", float, Floats)


def softplus(values: Floats) -> Floats:
    # The lower bound avoids denormal numbers, which are slow; above the upper it is the identity.
    return np.maximum(np.log1p(np.exp(values.clip(-20, 30))), values)


def with_ones(inputs: Floats) -> Floats:
    return np.vstack([inputs, np.ones((1, inputs.shape[1]), inputs.dtype)])


@dataclass(frozen=True)
class Networks:
    hidden: Floats
    """Member, unit, and input followed by the bias."""
    output: Floats
    """Member, and unit followed by the bias."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        hidden = np.concatenate([part.hidden for part in parts])
        return cls(hidden, np.concatenate([part.output for part in parts]))

    def density(self, inputs: Floats) -> Floats:
        """The square of the members' mean, so it grows no faster than the amounts behind roots."""
        members, units, _ = self.hidden.shape
        first, inputs = self.hidden.reshape(members * units, -1), with_ones(inputs)
        outputs = np.empty((members, 1, inputs.shape[1]), np.float32)
        zeros = np.zeros((members * units, _BLOCK_CELLS), np.float32)
        for start in range(0, inputs.shape[1], _BLOCK_CELLS):
            block = slice(start, start + _BLOCK_CELLS)
            active = first @ inputs[:, block]
            # numpy vectorises `maximum` against an array, but not against a scalar.
            np.maximum(active, zeros[:, : active.shape[1]], out=active)
            outputs[..., block] = self.output[:, None, :-1] @ active.reshape(members, units, -1)
        return softplus(outputs[:, 0] + self.output[:, -1:]).mean(axis=0) ** 2


class Loss(Protocol):
    @property
    def target(self) -> Floats:
        """The more values it has, the less the weights decay."""

    def gradient(self, density: Floats, sharpening: float) -> Floats: ...


def descend(
    inputs: Floats,
    objective: Loss,
    input_decay: Floats,
    sharpening: float,
    schedule: tuple[int, float],
    random: np.random.Generator,
    units: int = 16,
    decay_at_100_zones: float = 0.02,
    smooth: bool = False,
) -> tuple[Floats, Floats]:
    """`schedule` is the number of steps and their size. Returns one member of `Networks`.

    `smooth` rounds off the kinks, so that a slightly different loss gives nearly the same weights.
    """
    count, (steps, rate) = len(inputs), schedule
    inputs = with_ones(inputs)
    size = units * (count + 1)
    weights, gradient, decay, mean, square = np.zeros((5, size + units + 1), np.float32)
    (hidden, output), (hidden_gradient, output_gradient), (hidden_decay, output_decay) = (
        (flat[:size].reshape(units, -1), flat[size:]) for flat in (weights, gradient, decay)
    )
    hidden[:] = random.normal(size=hidden.shape) * [*[0.3 / count**0.5] * count, 0.5]
    output[:-1] = random.normal(size=units) * 0.1
    strength = decay_at_100_zones * (100 / len(objective.target)) ** 0.5
    hidden_decay[:, :-1], output_decay[:-1] = strength * input_decay, strength

    zeros = np.zeros(inputs.shape[1], np.float32)
    for step in range(1, steps + 1):
        sums = hidden @ inputs
        active = np.maximum(sums, zeros)
        root = softplus(output[:-1] @ active + output[-1])
        # The prior comes in slowly, so that it sharpens what the counts have taught.
        at_cells = objective.gradient(root * root, sharpening * min(2 * step / steps, 1) ** 2)
        at_cells *= -2 * root * np.expm1(-root)
        output_gradient[:-1], output_gradient[-1] = active @ at_cells, at_cells.sum()
        if smooth:
            np.clip(sums / _BEND + 0.5, 0, 1, out=active)
        else:
            np.greater(active, zeros, out=active, casting="unsafe")
        active *= at_cells
        hidden_gradient[:] = active @ inputs.T * output[:-1, None]
        gradient += decay * weights

        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SQUARE_MOMENTUM) * (gradient * gradient - square)
        pace = rate * min((1 - step / (steps + 1)) / _COOLING_SHARE, 1) / (1 - _MOMENTUM**step)
        usual = np.sqrt(square / (1 - _SQUARE_MOMENTUM**step))
        weights -= pace * mean / (usual + (_FAINT_SLOPE if smooth else 1e-8))
        # Unused weights decay into denormal numbers, which are slow.
        weights[np.abs(weights) < 1e-12] = 0
    return hidden, output


@dataclass(frozen=True)
class Scaling:
    rooted: Ints
    centre: Floats
    factor: Floats

    @classmethod
    def of(cls, features: Floats, layers: Sequence[Layer], weight: Floats) -> Self:
        weight = weight / weight.sum()
        rooted, centre, spread = [], np.zeros(len(features)), np.zeros(len(features))
        for index, values in enumerate(features):
            is_share = layers[index // 2].nature == "share"
            mean, deviation = _moments(values, weight)
            if not is_share and mean > 0 and values.min() > -deviation:
                rooted.append(index)
                mean, deviation = _moments(np.sqrt(values.clip(0)), weight)
            if deviation <= 1e-5 * abs(mean):
                deviation = 0
            elif is_share:
                deviation = share_spread(deviation)
            # Surroundings vary less than cells, and should stay quieter.
            centre[index], spread[index] = mean, spread[index - 1] if index % 2 else deviation
        factor = ratio(np.ones(len(spread)), spread)
        return cls(np.array(rooted, int), centre.astype(np.float32), factor.astype(np.float32))

    def apply(self, features: Floats) -> Floats:
        inputs = features.copy()
        inputs[self.rooted] = np.sqrt(inputs[self.rooted].clip(0))
        inputs -= self.centre[:, None]
        inputs *= self.factor[:, None]
        return inputs


def share_spread(deviation: Spread) -> Spread:
    """What to divide a share by. Standardising in full would let a rare class shout."""
    return deviation**0.25 * _TYPICAL_SHARE_SPREAD**0.75


def _moments(values: Floats, weight: Floats) -> tuple[float, float]:
    mean = float(weight @ values)
    return mean, math.sqrt(weight @ (values - mean) ** 2)
