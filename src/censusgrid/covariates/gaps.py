"""Fill a covariate's gaps from the nearest data, in memory that does not grow with the study."""

import math
from functools import cached_property

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by
from censusgrid.core.grid import Frame

_MAX_BLOCKS = 400_000


class Overview:
    """Means over square blocks. In a small study, a block is a cell."""

    def __init__(self, extent: Frame, layers: int) -> None:
        self._extent = extent
        self._edge = math.ceil(math.sqrt(extent.cells / _MAX_BLOCKS))
        self._shape = tuple(math.ceil(cells / self._edge) for cells in extent.shape)
        self._sums = np.zeros((math.prod(self._shape), layers))
        self._cells = np.zeros(len(self._sums))

    def add(self, frame: Frame, values: Floats, known: Bools) -> None:
        blocks = self._blocks(frame)[known]
        if len(blocks):
            first = blocks.min()
            span = slice(first, blocks.max() + 1)
            self._sums[span] += sum_by(blocks - first, values[:, known].T)
            self._cells[span] += np.bincount(blocks - first)

    def nearest(self, frame: Frame, gaps: Bools) -> Floats:
        """Call once everything has been added."""
        blocks = self._nearest_with_data[self._blocks(frame)[gaps]]
        return ratio(self._sums[blocks].T, self._cells[blocks])

    @cached_property
    def _nearest_with_data(self) -> Ints:
        from scipy.ndimage import distance_transform_edt

        empty = self._cells.reshape(self._shape) == 0
        place = distance_transform_edt(empty, return_distances=False, return_indices=True)
        return np.ravel_multi_index(tuple(place), self._shape).ravel()

    def _blocks(self, frame: Frame) -> Ints:
        rows, columns = (
            np.arange(span.start, span.stop) // self._edge for span in self._extent.overlap(frame)
        )
        return rows[:, None] * self._shape[1] + columns
