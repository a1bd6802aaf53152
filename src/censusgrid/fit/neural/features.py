"""Two features per layer, as `blend` has: its value in a cell, and its cross-scale density."""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.grid import Frame
from censusgrid.covariates.kernels import cross_scale, smooth_within
from censusgrid.covariates.stack import Stack
from censusgrid.fit.blend.features import read_features

_LARGEST_BLOCK = 16


@dataclass(frozen=True)
class Features:
    layers: list[str]
    across_scales: bool
    """Without it, each layer's second feature is 0."""

    def read(self, covariates: Stack, frame: Frame, cells: Ints) -> Floats:
        features = read_features(covariates, self.layers, frame, cells, surroundings=False)
        if self.across_scales and len(cells):
            kernel = cross_scale(_LARGEST_BLOCK)
            # Smoothing takes no negative values.
            least = np.array([[covariates.layers[name].minimum] for name in self.layers])
            values = covariates.read(frame.padded(len(kernel) // 2), self.layers)
            values -= least[..., None]
            smoothed = smooth_within(values, kernel).reshape(len(values), -1)
            features[1::2] = smoothed.take(cells, axis=1) + least
        return features
