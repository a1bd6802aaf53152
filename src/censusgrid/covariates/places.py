"""The cell that a place lies in."""

import numpy as np

from censusgrid.core.arrays import Floats, sum_by
from censusgrid.core.grid import Frame


def in_cells(xy: Floats, frame: Frame) -> Floats:
    """Row and column, with fractions."""
    return np.stack([frame.top - xy[:, 1], xy[:, 0] - frame.left], axis=1) / frame.size


def binned(place: Floats, amount: Floats, frame: Frame) -> Floats:
    """The sum of the amounts in each cell. Places outside the frame are left out."""
    inside = ((place >= 0) & (place < frame.shape)).all(axis=1)
    row, column = place[inside].astype(np.intp).T
    return sum_by(row * frame.columns + column, amount[inside], frame.cells).reshape(frame.shape)
