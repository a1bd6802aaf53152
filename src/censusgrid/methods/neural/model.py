"""A fitted `neural` or `neural_staged`, and the features that it reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.core.arrays import Arrays, Floats, Ints, once_per_run
from censusgrid.core.grid import Frame
from censusgrid.covariates.kernels import cross_scale, smooth_within
from censusgrid.covariates.stack import Stack
from censusgrid.methods.cells import blur_cells, read_blurred
from censusgrid.methods.networks import Networks, Scaling
from censusgrid.methods.task import Evidence

_LARGEST_BLOCK = 16


@dataclass(frozen=True)
class Inputs:
    """From features to what the networks read."""

    scaling: Scaling
    varying: Ints
    lowest: Floats
    highest: Floats

    @classmethod
    def spanning(cls, features: Floats, scaling: Scaling) -> Self:
        scaled = scaling.apply(features)
        lowest, highest = scaled.min(axis=1, keepdims=True), scaled.max(axis=1, keepdims=True)
        varying = np.flatnonzero(highest > lowest)
        return cls(scaling, varying, lowest[varying], highest[varying])

    def of(self, features: Floats) -> Floats:
        """Held to the range of the sample, since a training grid may cover only a town."""
        return self.scaling.apply(features)[self.varying].clip(self.lowest, self.highest)


@dataclass(frozen=True)
class Perceptron:
    """A network that learned its target as a multiple of the target's mean `level`."""

    network: Networks
    level: float

    def density(self, inputs: Floats) -> Floats:
        return self.level * self.network.density(inputs)


def high_membership(estimate: Floats, typical: float) -> Floats:
    """How far a density is high rather than low: from 0 at half the typical one to 1 at 1.5."""
    return (estimate / typical - 0.5).clip(0, 1)


def fed_back(inputs: Floats, estimate: Floats, typical: float) -> Floats:
    return np.vstack([inputs, 2 * np.sqrt(estimate / typical) - 1])


@dataclass(frozen=True)
class Stage:
    """Three networks that improve on an estimate."""

    typical: float
    """Half of the people live where that estimate is higher."""
    settled: Perceptron
    """How far a cell is not empty."""
    low: Perceptron
    high: Perceptron

    def density(self, inputs: Floats, estimate: Floats) -> Floats:
        inputs = fed_back(inputs, estimate, self.typical)
        high = high_membership(estimate, self.typical)
        if_settled = (1 - high) * self.low.density(inputs) + high * self.high.density(inputs)
        return self.settled.density(inputs).clip(max=1) * if_settled


@dataclass(frozen=True)
class Features:
    layers: list[str]
    across_scales: bool
    """Without it, each layer's second feature is 0."""

    def read(self, covariates: Stack, frame: Frame, cells: Ints) -> Floats:
        widths = np.array(
            [[blur_cells(covariates.layers[name], frame.size) for name in self.layers]]
        )
        features = np.zeros((2 * len(self.layers), len(cells)), np.float32)
        features[::2] = read_blurred(covariates, self.layers, frame, cells, widths)[0]
        if self.across_scales and len(cells):
            kernel = cross_scale(_LARGEST_BLOCK)
            # Smoothing takes no negative values.
            least = np.array([[covariates.layers[name].minimum] for name in self.layers])
            values = covariates.read(frame.padded(len(kernel) // 2), self.layers)
            values -= least[..., None]
            smoothed = smooth_within(values, kernel).reshape(len(values), -1)
            features[1::2] = smoothed.take(cells, axis=1) + least
        return features


@dataclass(frozen=True)
class NeuralModel:
    features: Features
    inputs: Inputs
    first: Perceptron
    stages: list[Stage]

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        features = self.features.read(evidence.covariates, pieces.frame, pieces.cell)
        return {"density": once_per_run(self.density, features)}

    def density(self, features: Floats) -> Floats:
        inputs = self.inputs.of(features)
        estimate = self.first.density(inputs)
        for stage in self.stages:
            estimate = stage.density(inputs, estimate)
        return estimate


class Uniform:
    """For a study with nothing to learn from."""

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        return {"density": np.ones(len(evidence.partition.pieces(window).cell))}
