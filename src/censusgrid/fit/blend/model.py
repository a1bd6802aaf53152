"""A fitted `blend`."""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Arrays, Floats, once_per_run
from censusgrid.fit.blend.features import read_features
from censusgrid.fit.blend.networks import Networks
from censusgrid.fit.blend.scaling import Scaling
from censusgrid.fit.task import Evidence


@dataclass(frozen=True)
class BlendModel:
    layers: list[str]
    scaling: Scaling
    networks: Networks

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.land.pieces(window)
        features = read_features(evidence.covariates, self.layers, pieces.frame, pieces.cell)
        return {"density": once_per_run(self._density, features)}

    def _density(self, features: Floats) -> Floats:
        return self.networks.density(self.scaling.apply(features))


class Uniform:
    """With nothing to learn from, the kriged residuals alone shape the map."""

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        return {"density": np.ones(len(evidence.land.pieces(window).cell))}
