"""Train one network by Adam on a full batch."""

from typing import Protocol

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.fit.blend.networks import softplus, with_ones

_DECAY_AT_100_ZONES = 0.02
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.98
_COOLING_SHARE = 0.4


class Loss(Protocol):
    @property
    def target(self) -> Floats:
        """The more values it has, the less the weights decay."""

    def slope(self, density: Floats, sharpening: float) -> Floats: ...


def descend(
    inputs: Floats,
    objective: Loss,
    input_decay: Floats,
    sharpening: float,
    schedule: tuple[int, float],
    random: np.random.Generator,
    units: int = 16,
) -> tuple[Floats, Floats]:
    """`schedule` is the number of steps and their size. Returns one member of `Networks`."""
    count, (steps, rate) = len(inputs), schedule
    inputs = with_ones(inputs)
    size = units * (count + 1)
    weights, gradient, decay, mean, square = np.zeros((5, size + units + 1), np.float32)
    (hidden, output), (hidden_slope, output_slope), (hidden_decay, output_decay) = (
        (flat[:size].reshape(units, -1), flat[size:]) for flat in (weights, gradient, decay)
    )
    hidden[:] = random.normal(size=hidden.shape) * [*[0.3 / count**0.5] * count, 0.5]
    output[:-1] = random.normal(size=units) * 0.1
    strength = _DECAY_AT_100_ZONES * (100 / len(objective.target)) ** 0.5
    hidden_decay[:, :-1], output_decay[:-1] = strength * input_decay, strength

    zeros = np.zeros(inputs.shape[1], np.float32)
    for step in range(1, steps + 1):
        active = np.maximum(hidden @ inputs, zeros)
        root = softplus(output[:-1] @ active + output[-1])
        # The prior comes in slowly, so that it sharpens what the counts have taught.
        slope = objective.slope(root * root, sharpening * min(2 * step / steps, 1) ** 2)
        slope *= -2 * root * np.expm1(-root)
        output_slope[:-1], output_slope[-1] = active @ slope, slope.sum()
        np.greater(active, zeros, out=active, casting="unsafe")
        active *= slope
        hidden_slope[:] = active @ inputs.T * output[:-1, None]
        gradient += decay * weights

        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _SQUARE_MOMENTUM) * (gradient * gradient - square)
        pace = rate * min((1 - step / (steps + 1)) / _COOLING_SHARE, 1) / (1 - _MOMENTUM**step)
        weights -= pace * mean / (np.sqrt(square / (1 - _SQUARE_MOMENTUM**step)) + 1e-8)
        # Unused weights decay into denormal numbers, which are slow.
        weights[np.abs(weights) < 1e-12] = 0
    return hidden, output
