"""Covariates at each step: per unit, per coarse piece, and per finest piece."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.store import Windowed, subtotals
from censusgrid.core.threads import Lazy
from censusgrid.covariates.kernels import quartic, smooth_within
from censusgrid.covariates.stack import Stack, shared_layers

# Masked land counts for next to nothing, so that wholly masked places still have a mean.
_MASKED_WEIGHT = 1e-6


class Column(NamedTuple):
    bandwidth: float
    """0 for a layer that needs no smoothing."""
    layer: str


def all_columns(covariates: Stack, bandwidths: Sequence[float]) -> list[Column]:
    return sorted(
        Column(bandwidth, name)
        for name, layer in covariates.layers.items()
        for bandwidth in (set(bandwidths) if layer.is_tally else [0])
    )


def varying_columns(stacks: Sequence[Stack], bandwidths: Sequence[float]) -> list[Column]:
    """Those of the `shared_layers`."""
    layers = shared_layers(stacks)
    return [column for column in all_columns(stacks[0], bandwidths) if column.layer in layers]


def at_bandwidth(columns: Sequence[Column], bandwidth: float) -> list[int]:
    """The positions of the columns that have this bandwidth, or need none."""
    return [at for at, column in enumerate(columns) if column.bandwidth in (0, bandwidth)]


def stored_bandwidths(summaries: Windowed) -> list[float]:
    """Those that `summarise` was given."""
    return next(iter(summaries.values()))["bandwidths"].tolist()


def weight(habitable: Floats, area: Floats) -> Floats:
    return habitable + _MASKED_WEIGHT * area


def finest_values(covariates: Stack, columns: Sequence[Column], pieces: Pieces) -> Floats:
    """One row per piece."""
    parts: list[Floats] = [np.empty((0, len(pieces.cell)), np.float32)]
    for bandwidth, group in groupby(columns, lambda column: column.bandwidth):
        kernel = quartic(bandwidth, pieces.frame.size)
        names = [column.layer for column in group]
        layers = covariates.read(pieces.frame.padded(len(kernel) // 2), names)
        layers = smooth_within(layers, kernel) if bandwidth else layers
        parts.append(layers.reshape(len(names), -1).take(pieces.cell, axis=1))
    return np.concatenate(parts, dtype=np.float32).T


def means_by(group: Ints, values: Floats, pieces: Pieces) -> Floats:
    weights = weight(pieces.habitable, pieces.area)[:, None]
    return ratio(sum_by(group, values * weights), sum_by(group, weights)).astype(np.float32)


def summarise(
    land: Land, covariates: Stack, bandwidths: Sequence[float], windows: Sequence[int]
) -> Lazy[int, Arrays]:
    """Means per piece of each coarse resolution, and sums per unit, of `all_columns`."""
    columns = all_columns(covariates, bandwidths)

    def of_window(window: int) -> Arrays:
        pieces, arrays = land.pieces(window), {"bandwidths": np.array(bandwidths, float)}
        values = finest_values(covariates, columns, pieces)
        for _, coarse in pairwise(reversed(land.grid.resolutions)):
            values = arrays[f"means@{coarse}"] = means_by(pieces.parent, values, pieces)
            pieces = land.pieces(window, coarse)
        weighted = values * weight(pieces.habitable, pieces.area)[:, None]
        return {**arrays, **subtotals("units", pieces.unit, weighted)}

    return Lazy(of_window, windows)
