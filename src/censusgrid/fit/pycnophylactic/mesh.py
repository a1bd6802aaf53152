"""The unknowns of the surface: one node for each zone in each cell."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.grid import Grid
from censusgrid.core.threads import in_order


@dataclass(frozen=True)
class Lattice:
    """Squares of `edge` finest cells, within a ring of empty ones so that all have neighbours."""

    edge: int
    rows: int
    columns: int

    @classmethod
    def over(cls, grid: Grid, edge: int) -> Self:
        return cls(edge, *(math.ceil(cells / edge) + 2 for cells in grid.extent().shape))

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def cell_of(self, row: Ints, column: Ints) -> Ints:
        """The square that holds a finest cell."""
        return (row // self.edge + 1) * self.columns + column // self.edge + 1

    def corner_of(self, cell: Ints) -> tuple[Ints, Ints]:
        """The row and column of a square's first finest cell."""
        row, column = np.divmod(cell, self.columns)
        return (row - 1) * self.edge, (column - 1) * self.edge


def places(grid: Grid, pieces: Pieces) -> tuple[Ints, Ints]:
    """The row and column of each piece in the whole grid."""
    rows, columns = grid.extent().overlap(pieces.frame)
    row, column = np.divmod(pieces.cell, pieces.frame.columns)
    return row + rows.start, column + columns.start


@dataclass(frozen=True)
class Mesh:
    """Nodes, sorted by zone and cell. Areas are in square kilometres."""

    lattice: Lattice
    zone: Ints
    cell: Ints
    area: Floats
    habitable: Floats

    @classmethod
    def of(cls, land: Land, zones: Zones, edge: int, threads: int) -> Self:
        lattice = Lattice.over(land.grid, edge)

        def of_window(window: int) -> tuple[Ints, Ints, Floats, Floats]:
            pieces = land.pieces(window)
            zone, cell = zones.of_unit[pieces.unit], lattice.cell_of(*places(land.grid, pieces))
            part = cls.merged(lattice, zone, cell, pieces.area, pieces.habitable)
            return part.zone, part.cell, part.area, part.habitable

        parts = zip(*in_order(of_window, land.grid.windows, threads), strict=True)
        return cls.merged(lattice, *map(np.concatenate, parts))

    @classmethod
    def merged(
        cls, lattice: Lattice, zone: Ints, cell: Ints, area: Floats, habitable: Floats
    ) -> Self:
        """From items in any order, of which several may share a zone and a cell."""
        keys = zone.astype(np.int64) * lattice.cells + cell
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sums = (np.add.reduceat(each[order], starts) for each in (area, habitable))
        return cls(lattice, zone[order[starts]], cell[order[starts]], *sums)

    def on(self, lattice: Lattice) -> Self:
        """The same land on larger squares."""
        cell = lattice.cell_of(*self.lattice.corner_of(self.cell))
        return self.merged(lattice, self.zone, cell, self.area, self.habitable)

    def per_cell(self, values: Floats) -> Floats:
        return sum_by(self.cell, values, self.lattice.cells)
