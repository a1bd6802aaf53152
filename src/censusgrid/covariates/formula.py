"""`kind: formula`."""

import numpy as np

from censusgrid.config.derived import FormulaCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.covariates.arithmetic import Formula
from censusgrid.covariates.layers import Layer, Renderer
from censusgrid.covariates.references import finest_source, names, resolve, short_names
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError, listing

Binding = dict[str, Layer]
"""The layer that each name in a formula stands for."""


def renderer(spec: FormulaCovariate, grid: Grid, stack: Stack) -> Renderer:
    outputs: dict[str, tuple[Formula, Binding]] = {}
    for label, text in spec.formula.items():
        formula = Formula(text)
        for suffix, binding in _bindings(formula, stack).items():
            outputs["_".join(filter(None, [label, suffix]))] = formula, binding
    used = resolve(stack, spec.references())

    def render(window: int) -> Floats:
        read = dict(zip(names(used), stack.read(grid.frame(window), names(used)), strict=True))
        return np.stack(
            [
                formula({name: read[layer.name] for name, layer in binding.items()}, binding)
                for formula, binding in outputs.values()
            ]
        )

    return Renderer(list(outputs), "level", finest_source(used), render)


def _bindings(formula: Formula, stack: Stack) -> dict[str, Binding]:
    """One for each layer of the covariates that have several, which are paired by name."""
    found = {name: resolve(stack, [name]) for name in formula.names}
    single = {name: layers[0] for name, layers in found.items() if len(layers) == 1}
    several = {
        name: dict(zip(short_names(layers), layers, strict=True))
        for name, layers in found.items()
        if name not in single
    }
    if len({frozenset(layers) for layers in several.values()}) > 1:
        described = (f"{name} ({listing(layers)})" for name, layers in several.items())
        raise InputError(
            f"A formula cannot pair the layers of {' and '.join(described)}. "
            "Name single layers, as `covariate.layer`."
        )
    return {
        suffix: single | {name: layers[suffix] for name, layers in several.items()}
        for suffix in next(iter(several.values()), [""])
    }
