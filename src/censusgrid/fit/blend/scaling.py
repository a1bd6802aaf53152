"""Bring features to about unit spread, and tame the long tails of amounts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.covariates.layers import Layer

# The spread of a share that varies freely.
_TYPICAL_SHARE_SPREAD = 0.35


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
                # Standardising in full would let a rare class shout.
                deviation = deviation**0.25 * _TYPICAL_SHARE_SPREAD**0.75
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


def _moments(values: Floats, weight: Floats) -> tuple[float, float]:
    mean = float(weight @ values)
    return mean, math.sqrt(weight @ (values - mean) ** 2)
