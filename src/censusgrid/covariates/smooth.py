"""`kind: smooth`."""

import numpy as np

from censusgrid.config.derived import SmoothCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.covariates.kernels import cross_scale, quartic, smooth_within
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.percentiles import percentile
from censusgrid.covariates.references import finest_source, names, resolve, short_names
from censusgrid.covariates.stack import Stack


def renderer(spec: SmoothCovariate, grid: Grid, stack: Stack) -> Renderer:
    layers = resolve(stack, spec.of, tallies=True)
    kernel = _kernel(spec, grid.finest)
    halo = len(kernel) // 2
    limits = np.full((len(layers), 1, 1), -np.inf)
    if spec.top_percent < 100:
        limits[:, 0, 0] = [
            percentile(stack, grid, each.name, 100 - spec.top_percent) for each in layers
        ]

    def render(window: int) -> Floats:
        frame = grid.frame(window)
        values = stack.read(frame.padded(halo), names(layers))
        smoothed = smooth_within(values.clip(0), kernel)
        if (values < 0).any():
            smoothed = smoothed - smooth_within((-values).clip(0), kernel)
        values = values[:, *frame.padded(halo).overlap(frame)]
        # Saturated cells tie at the limit, and they are the ones that need smoothing.
        return np.where(values >= limits, smoothed, values)

    notes = [] if halo else [f"`bandwidth` reaches no other cell of {grid.finest} m"]
    natures = {"count" if layer.is_tally and halo else layer.nature for layer in layers}
    nature = natures.pop() if len(natures) == 1 else "level"
    return Renderer(short_names(layers), nature, finest_source(layers), render, notes)


def _kernel(spec: SmoothCovariate, cell_size: float) -> Floats:
    # Every kernel has the quartic's limit on size.
    round_kernel = quartic(spec.bandwidth, cell_size)
    reach = int(spec.bandwidth // cell_size)
    if spec.kernel == "quartic":
        return round_kernel
    if spec.kernel == "square":
        return np.full((2 * reach + 1, 2 * reach + 1), 1 / (2 * reach + 1) ** 2)
    return cross_scale(reach)
