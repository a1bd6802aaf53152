"""The kinds of covariate that are worked out from other covariates, or from the counts."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from censusgrid.census.pieces import Partition
from censusgrid.census.zones import KnownCounts
from censusgrid.config.derived import (
    ComponentCovariate,
    DensityTypeCovariate,
    FormulaCovariate,
    PurePlaces,
    SmoothCovariate,
    UnmixCovariate,
    ZonesCovariate,
)
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.grid import Grid
from censusgrid.core.ground import transformer
from censusgrid.core.threads import serial_algebra
from censusgrid.covariates.arithmetic import Formula, percentile
from censusgrid.covariates.kernels import cross_scale, quartic, smooth_within
from censusgrid.covariates.stack import Layer, Renderer, Stack
from censusgrid.errors import InputError, listing

Binding = dict[str, Layer]
"""The layer that each name in a formula stands for."""
_REST = "other"
# Spectra are read as float32, so differences below this are rounding.
_DISTINCT = 1e-6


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


def draw_formula(spec: FormulaCovariate, grid: Grid, stack: Stack) -> Renderer:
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


def draw_smooth(spec: SmoothCovariate, grid: Grid, stack: Stack) -> Renderer:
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


def draw_principal_component(spec: ComponentCovariate, grid: Grid, stack: Stack) -> Renderer:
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


def draw_functional_zones(spec: ZonesCovariate, grid: Grid, stack: Stack) -> Renderer:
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


def draw_unmix(spec: UnmixCovariate, grid: Grid, stack: Stack) -> Renderer:
    layers = resolve(stack, spec.of)
    bands, spectra = names(layers), []
    for name, member in spec.endmembers.items():
        if isinstance(member, PurePlaces):
            member = _spectrum_at(member, name, grid, stack, bands)
        if len(member) != len(bands):
            raise InputError(f"The endmember {name} needs one value for each of {listing(bands)}.")
        spectra.append(member)
    endmembers = np.array(spectra)
    if np.linalg.matrix_rank(endmembers[1:] - endmembers[0], rtol=_DISTINCT) < len(spectra) - 1:
        raise InputError(
            f"{len(bands)} band(s) cannot tell {listing(spec.endmembers)} apart: one is a "
            "combination of the others. Leave an endmember out, or add a band."
        )

    def render(window: int) -> Floats:
        values = stack.read(grid.frame(window), bands)
        inside = np.isfinite(values[0])
        shares = np.full((len(spectra), *inside.shape), np.nan)
        shares[:, inside] = fractions(values[:, inside].T, endmembers).T
        return shares

    means = np.array([layer.mean for layer in layers])
    misfit = np.linalg.norm(fractions(means[None], endmembers)[0] @ endmembers - means)
    notes = ["the mean spectrum is far from any mixture: are the endmembers in the bands' units?"]
    is_far = misfit > np.linalg.norm(means) / 2
    return Renderer(
        list(spec.endmembers), "share", finest_source(layers), render, notes * int(is_far)
    )


def fractions(spectra: Floats, endmembers: Floats) -> Floats:
    """Fully constrained least squares, a row per spectrum.

    The best mixture is the best unconstrained one of some subset of the endmembers, and trying
    every subset on all rows at once is ten times faster than scipy's `nnls` per row.
    """
    best, least = np.zeros((len(spectra), len(endmembers))), np.full(len(spectra), np.inf)
    for size in range(1, len(endmembers) + 1):
        for first, *others in combinations(range(len(endmembers)), size):
            edges, offsets = endmembers[others] - endmembers[first], spectra - endmembers[first]
            shares = offsets @ np.linalg.pinv(edges)
            residuals, rest = offsets - shares @ edges, 1 - shares.sum(axis=1)
            error = np.einsum("ij,ij->i", residuals, residuals)
            better = np.flatnonzero((error < least) & (rest >= 0) & (shares >= 0).all(axis=1))
            least[better], best[better] = error[better], 0
            best[better[:, None], [first, *others]] = np.column_stack([rest, shares])[better]
    return best


def _spectrum_at(
    member: PurePlaces, name: str, grid: Grid, stack: Stack, bands: list[str]
) -> list[float]:
    spectra, size = [], grid.finest
    for place in member.places:
        x, y = np.nan_to_num(transformer("EPSG:4326", grid.crs).transform(*place), posinf=1e12)
        left, top = x - (x - grid.left) % size, y + (grid.top - y) % size
        spectra.append(
            stack.read(replace(grid.extent(), left=left, top=top, rows=1, columns=1), bands)
        )
        if np.isnan(spectra[-1]).any():
            raise InputError(
                f"The place {list(place)} of the endmember {name} is outside the study area. "
                "Give longitude first, then latitude."
            )
    return np.mean(spectra, axis=0, dtype=np.float64).ravel().tolist()


def draw_density_type(
    spec: DensityTypeCovariate, grid: Grid, partition: Partition, known_counts: KnownCounts
) -> Renderer:
    """Units whose own count is hidden or unknown take the type of the zone that holds them."""
    zones = known_counts.training
    is_dense = (zones.count > spec.threshold * zones.sums(partition.unit_area))[zones.of_unit]

    def render(window: int) -> Floats:
        pieces = partition.pieces(window)
        dense = pieces.per_cell(pieces.area * is_dense[pieces.unit])
        share = ratio(dense, pieces.per_cell(pieces.area), otherwise=float("nan"))
        return share.reshape(1, *pieces.frame.shape)

    return Renderer([""], "share", 0, render)
