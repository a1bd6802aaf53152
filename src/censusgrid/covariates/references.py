"""The layers that a derived covariate names."""

from collections.abc import Iterable

from censusgrid.covariates.layers import Layer
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError, listing


def resolve(stack: Stack, references: Iterable[str], tallies: bool = False) -> list[Layer]:
    """A covariate's name stands for all its layers."""
    layers: dict[str, Layer] = {}
    for reference in references:
        named = [name for name in stack.layers if reference in (name, name.partition(".")[0])]
        if not named:
            raise InputError(f"No layer '{reference}'; there are {listing(stack.layers, 40)}.")
        if not tallies and any(stack.layers[name].is_tally for name in named):
            raise InputError(
                f"'{reference}' is a raw tally of points or lines, which is 0 in most cells. "
                "Give it a `bandwidth`, or pass it through `kind: smooth` first."
            )
        layers |= {name: stack.layers[name] for name in named}
    return list(layers.values())


def resolve_one(stack: Stack, reference: str) -> Layer:
    layer, *others = layers = resolve(stack, [reference])
    if others:
        raise InputError(f"'{reference}' has several layers. Name one: {listing(names(layers))}.")
    return layer


def names(layers: Iterable[Layer]) -> list[str]:
    return [layer.name for layer in layers]


def short_names(layers: list[Layer]) -> list[str]:
    """Names for one new layer per layer: without the covariate's, if all come from one."""
    covariates, _, own = zip(*(layer.name.partition(".") for layer in layers), strict=True)
    if len(set(covariates)) == 1:
        return list(own)
    return [layer.name.replace(".", "_") for layer in layers]


def finest_source(layers: Iterable[Layer]) -> float:
    return min(layer.source_metres for layer in layers)
