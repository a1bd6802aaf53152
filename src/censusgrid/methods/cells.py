"""What methods that learn on cells see: blurred layers, on a bounded sample of cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from censusgrid.core.arrays import (
    Bools,
    Floats,
    Ints,
    interpolation_matrix,
    ratio,
    sum_by,
    systematic,
)
from censusgrid.core.grid import Frame
from censusgrid.core.threads import in_order
from censusgrid.covariates.stack import Layer, Stack
from censusgrid.methods.task import Evidence

# Sums cannot tell a spike from a spread, so these widths cannot be learned.
_SPARSE_METRES, _NETWORK_METRES = 200, 50
_NETWORK_SHARE = 0.1
_PIXEL_SHARE = 0.4
_AROUND_METRES, _AROUND_CELLS = 250, (2.5, 5)
_MIN_TALLY_CELLS, _MAX_CELLS = 0.5, 12
_TRUNCATE = 3
_BAND = 48
_KNOT_SIGMAS = 0.7


def blur_cells(layer: Layer, cell_size: float) -> float:
    """The Gaussian's sigma. Tallies need one, and so do the hard edges of coarse pixels."""
    if layer.is_tally:
        is_network = layer.nature == "lines" and layer.nonzero_share > _NETWORK_SHARE
        metres = _NETWORK_METRES if is_network else _SPARSE_METRES
        sigma = max(metres / cell_size, _MIN_TALLY_CELLS)
    elif layer.nature in ("count", "share") and layer.source_metres > 1.5 * cell_size:
        sigma = _PIXEL_SHARE * layer.source_metres / cell_size
    else:
        sigma = 0
    return min(sigma, _MAX_CELLS)


def around_cells(own: Floats, cell_size: float) -> Floats:
    """The sigmas that tell what is around a cell, from the layers' `blur_cells`."""
    return np.hypot(own, np.clip(_AROUND_METRES / cell_size, *_AROUND_CELLS))


def read_blurred(
    covariates: Stack,
    names: Sequence[str],
    frame: Frame,
    cells: Ints,
    widths: Floats,
    prepare: Callable[[int, Floats], Floats] = lambda _, values: values,
) -> Floats:
    """By scale, layer and cell: each layer blurred by its sigma in each row of `widths`.

    Only the study area counts in a blur. `prepare` first gets each layer's number and values.
    """
    features = np.zeros((*widths.shape, len(cells)), np.float32)
    if not features.size:
        return features
    # All narrow blurs read one margin, and only a wider one pays for more.
    margin = math.ceil(_TRUNCATE * around_cells(widths[0], frame.size).max())
    halo = max(math.ceil(_TRUNCATE * widths.max()), margin)
    layers = covariates.read(frame.padded(halo), names)
    outside = np.isnan(layers[0])

    def blurred(values: Floats, sigma: float) -> Floats:
        reach = max(math.ceil(_TRUNCATE * sigma), margin) if sigma else 0
        rows, columns = (slice(halo - reach, halo + size + reach) for size in frame.shape)
        near = values[rows, columns]
        blur = _wide_blur if sigma > _MAX_CELLS else _blur
        return (blur(near, sigma, reach) if reach else near).take(cells)

    @cache
    def inside_share(sigma: float) -> Floats | float:
        return blurred((~outside).astype(np.float32), sigma) if sigma and outside.any() else 1.0

    for index, layer in enumerate(layers):
        values = np.where(outside, 0, prepare(index, layer))
        if values.any():
            sigmas = widths[:, index].tolist()
            for row, sigma in zip(features[:, index], sigmas, strict=True):
                np.divide(blurred(values, sigma), inside_share(sigma), out=row)
    return features


def _blur(values: Floats, sigma: float, halo: int) -> Floats:
    """Drops the halo. Products with a band matrix outrun scipy's filter, and spare its import."""
    offsets = np.arange(-halo, _BAND + halo) - np.arange(_BAND)[:, None]
    band = np.exp(-0.5 * (offsets / sigma) ** 2) * (abs(offsets) <= _TRUNCATE * sigma + 0.5)
    band = (band / band[0].sum()).astype(np.float32)
    for _ in range(2):
        # Each pass blurs the rows and transposes.
        result = np.empty((values.shape[1], len(values) - 2 * halo), np.float32)
        for start in range(0, result.shape[1], _BAND):
            part = values[start : start + _BAND + 2 * halo]
            rows = len(part) - 2 * halo
            np.matmul(part.T, band[:rows, : len(part)].T, out=result[:, start : start + rows])
        values = result
    return values


def _wide_blur(values: Floats, sigma: float, halo: int) -> Floats:
    """Drops the halo. It varies slowly, so it is worked out at a few knots and interpolated."""
    (down, to_rows), (across, to_columns) = (_knots(size, sigma, halo) for size in values.shape)
    return to_rows @ (down @ values @ across.T) @ to_columns.T


@lru_cache(8)
def _knots(size: int, sigma: float, halo: int) -> tuple[Floats, Floats]:
    """The matrices that blur a padded line of cells to knots, and that interpolate between them."""
    cells = np.arange(halo, size - halo)
    knots = np.linspace(cells[0], cells[-1], math.ceil(len(cells) / (_KNOT_SIGMAS * sigma)) + 1)
    offsets = np.arange(size) - knots[:, None]
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (abs(offsets) <= halo)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.astype(np.float32), interpolation_matrix(knots, cells).astype(np.float32)


@dataclass(frozen=True)
class CellSample:
    """Sampled cells, sorted by zone."""

    features: Floats
    zone: Ints
    share: Floats
    """The part of its zone's habitable area that a cell stands for."""


def draw_cells(
    evidence: Evidence,
    read: Callable[[Frame, Ints], Floats],
    wanted: Bools,
    seed: int,
    threads: int,
    per_zone: float,
) -> CellSample:
    """About equally many cells from each wanted zone, with the features that `read` gives."""
    partition, zones = evidence.partition, evidence.known_counts.training
    per_area = ratio(per_zone * wanted, zones.sums(partition.unit_habitable))

    def of_window(window: int) -> tuple[Floats, Ints, Floats]:
        pieces, random = partition.pieces(window), np.random.default_rng([seed, window])
        zone = zones.of_unit[pieces.unit]
        order = np.argsort(zone, kind="stable")
        drawn, stands_for = systematic(order, pieces.habitable * per_area[zone], random)
        features = read(pieces.frame, pieces.cell[drawn])
        return features, zone[drawn], pieces.habitable[drawn] * stands_for

    parts = zip(*in_order(of_window, partition.grid.windows, threads), strict=True)
    features, zone, area = (np.concatenate(part, axis=-1) for part in parts)
    order = np.argsort(zone, kind="stable")
    return CellSample(
        features.take(order, axis=1), zone[order], (area / sum_by(zone, area)[zone])[order]
    )
