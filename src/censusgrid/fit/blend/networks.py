"""An ensemble of networks with one hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats

# Keeps the hidden layer of all members within the processor's cache.
_BLOCK_CELLS = 512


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
