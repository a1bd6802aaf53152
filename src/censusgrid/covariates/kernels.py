"""From places to cells, and smoothing. A smoothed array loses half the kernel on every side."""

import math

import numpy as np

from censusgrid.core.arrays import Floats, ratio, sum_by
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError

MAX_RADIUS_CELLS = 500
_FFT_NOISE = 1e-12


def quartic(radius: float, cell_size: float) -> Floats:
    """Weights that sum to 1. A radius within one cell leaves values as they are."""
    reach = max(math.ceil(radius / cell_size) - 1, 0)
    if reach > MAX_RADIUS_CELLS:
        raise InputError(
            f"`bandwidth` {radius:,.0f} m is {reach:,} cells; at most {MAX_RADIUS_CELLS} fit."
        )
    offsets = np.arange(-reach, reach + 1) * cell_size / max(radius, cell_size)
    weights = (1 - offsets[:, None] ** 2 - offsets**2).clip(0) ** 2
    return weights / weights.sum()


def cross_scale(reach: int) -> Floats:
    """The mean of the means over blocks of 1, 2, 4, ... up to `reach` cells, at every offset."""
    edges = 2 ** np.arange(max(reach, 1).bit_length())
    # Two cells d apart share a block of edge k in k - d of its k offsets.
    apart = np.abs(np.arange(1 - edges[-1], edges[-1]))
    tents = [(edge - apart).clip(0) / edge**2 for edge in edges]
    return np.mean([np.outer(tent, tent) for tent in tents], axis=0)


def convolve(tallies: Floats, kernel: Floats) -> Floats:
    """Smooth non-negative layers, keeping exact zeros where nothing is in reach."""
    if len(kernel) == 1:
        return tallies
    # Imported only when needed, since it takes most of a second.
    from scipy.signal import fftconvolve

    result = np.zeros((len(tallies), *np.subtract(tallies.shape[1:], len(kernel) - 1)))
    for layer, smoothed in zip(tallies, result, strict=True):
        if layer.any():
            smoothed[:] = fftconvolve(layer.astype(np.float64), kernel, "valid")
            smoothed[smoothed < _FFT_NOISE * layer.max()] = 0
    return result


def smooth_within(tallies: Floats, kernel: Floats) -> Floats:
    """Weigh only cells with data, so that the edge of the study does not look empty."""
    known = np.isfinite(tallies[:1])
    smoothed = convolve(np.nan_to_num(tallies), kernel)
    return smoothed if known.all() else ratio(smoothed, convolve(known.astype(float), kernel))


def in_cells(xy: Floats, frame: Frame) -> Floats:
    """Row and column, with fractions."""
    return np.stack([frame.top - xy[:, 1], xy[:, 0] - frame.left], axis=1) / frame.size


def binned(place: Floats, amount: Floats, frame: Frame) -> Floats:
    """The sum of the amounts in each cell. Places outside the frame are left out."""
    inside = ((place >= 0) & (place < frame.shape)).all(axis=1)
    row, column = place[inside].astype(np.intp).T
    return sum_by(row * frame.columns + column, amount[inside], frame.cells).reshape(frame.shape)
