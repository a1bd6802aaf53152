"""`kind: principal_component`."""

import numpy as np

from censusgrid.config.derived import ComponentCovariate
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.grid import Grid
from censusgrid.core.threads import serial_algebra
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.references import finest_source, names, resolve
from censusgrid.covariates.stack import Stack


def renderer(spec: ComponentCovariate, grid: Grid, stack: Stack) -> Renderer:
    layers = resolve(stack, spec.of)
    means, deviations = np.transpose([(layer.mean, layer.deviation) for layer in layers])
    units = ratio(np.ones(len(layers)), deviations) if spec.standardise else np.ones(len(layers))

    scatter = np.zeros((len(layers), len(layers)))
    with serial_algebra():
        for window in grid.windows:
            values = stack.read(grid.frame(window), names(layers))
            centred = (values[:, np.isfinite(values[0])].T - means) * units
            scatter += centred.T @ centred
        variances, axes = np.linalg.eigh(scatter)
    # An axis has no sign of its own. With this one, more of everything scores higher.
    weights = axes[:, -1] * np.copysign(units, axes[:, -1].sum())

    def render(window: int) -> Floats:
        # Scores are not centred, so that 0 means "none" in every year.
        return np.tensordot(weights, stack.read(grid.frame(window), names(layers)), 1)[None]

    explained = 100 * ratio(variances[-1:], variances.sum(keepdims=True))[0]
    note = f"holds {explained:.1f} % of the variance of {len(layers)} layers"
    is_amount = (weights >= 0).all() and all(layer.nature == "count" for layer in layers)
    return Renderer([""], "count" if is_amount else "level", finest_source(layers), render, [note])
