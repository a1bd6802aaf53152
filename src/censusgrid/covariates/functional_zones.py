"""`kind: functional_zones`."""

import numpy as np

from censusgrid.config.derived import ZonesCovariate
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.grid import Grid
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.references import (
    finest_source,
    names,
    resolve,
    resolve_one,
    short_names,
)
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError, listing

_REST = "other"


def renderer(spec: ZonesCovariate, grid: Grid, stack: Stack) -> Renderer:
    layers = resolve(stack, spec.of)
    categories = [
        short or layer.name for short, layer in zip(short_names(layers), layers, strict=True)
    ]
    if unknown := [name for name in spec.unbuilt or [] if name not in categories]:
        raise InputError(
            f"`unbuilt`: no category {listing(unknown)}; there are {listing(categories)}."
        )
    built = resolve_one(stack, spec.built).name if spec.built else None
    needs_built = ~np.isin(categories, spec.unbuilt or [])[:, None, None]
    spreads = np.array([layer.deviation for layer in layers])[:, None, None]
    # A category that is itself called "other" is one with the rest.
    zones = list(dict.fromkeys([*categories, _REST]))

    def render(window: int) -> Floats:
        frame = grid.frame(window)
        scores = ratio(stack.read(frame, names(layers)), spreads)
        eligible = scores > spec.threshold
        if built:
            eligible &= ~needs_built | (stack.read(frame, [built]) > spec.min_built)
        winner = np.where(eligible, scores, -np.inf).argmax(axis=0)
        zone = np.where(eligible.any(axis=0), winner, zones.index(_REST))
        return (zone == np.arange(len(zones))[:, None, None]).astype(np.float32)

    return Renderer(zones, "share", finest_source(layers), render)
