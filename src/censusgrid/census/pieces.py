"""Pieces: the parts of one cell inside one unit. Every sum in the product groups them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from censusgrid.core.arrays import Arrays, Floats, Ints, sum_by
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.store import Windowed, gather


@dataclass(frozen=True)
class Pieces:
    """One window's pieces at one resolution, sorted by cell and unit."""

    frame: Frame
    arrays: Arrays

    def _array(self, name: str) -> NDArray[np.number]:
        return self.arrays[f"{name}@{self.frame.size:.0f}"]

    @cached_property
    def cell(self) -> Ints:
        """Flat index in `frame`."""
        return self._array("cell").astype(np.intp)

    @cached_property
    def unit(self) -> Ints:
        return self._array("unit").astype(np.intp)

    @cached_property
    def parent(self) -> Ints:
        """Index among the pieces of the next coarser resolution."""
        return self._array("parent").astype(np.intp)

    @cached_property
    def area(self) -> Floats:
        """Square kilometres."""
        return self._array("area").astype(np.float64)

    @cached_property
    def habitable(self) -> Floats:
        """Square kilometres that are not masked."""
        return self._array("habitable").astype(np.float64)

    def centres(self, which: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """x and y of each piece's cell."""
        row, column = np.divmod(self.cell[which], self.frame.columns)
        size = self.frame.size
        return self.frame.left + (column + 0.5) * size, self.frame.top - (row + 0.5) * size

    def find(self, cell: Ints, unit: Ints) -> Ints:
        """The index of each piece; -1 for a speck that rounding left where the unit has none."""
        units = max(self.unit.max(initial=0), unit.max(initial=0)) + 1
        keys, wanted = self.cell * units + self.unit, cell.astype(np.int64) * units + unit
        at = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, -1)[at] == wanted, at, -1)

    def per_cell(self, values: Floats) -> Floats:
        """Sums for every cell of the frame, flat."""
        return sum_by(self.cell, values, self.frame.cells)


@dataclass(frozen=True)
class Partition:
    """The pieces of a whole study, for one set of boundaries and one mask."""

    grid: Grid
    store: Windowed

    def pieces(self, window: int, resolution: int | None = None) -> Pieces:
        return Pieces(self.grid.frame(window, resolution), self.store[window])

    @cached_property
    def _unit_sums(self) -> Floats:
        return gather(self.store.values(), "units", 0)

    @property
    def unit_area(self) -> Floats:
        return self._unit_sums[:, 0]

    @property
    def unit_habitable(self) -> Floats:
        return self._unit_sums[:, 1]
