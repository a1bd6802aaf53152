"""`pycnophylactic`: Tobler's smoothest surface that keeps every count.

It is solved on large cells first, and each finer solve starts from the one before.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage

from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.compiling import compiled
from censusgrid.core.grid import Grid
from censusgrid.core.threads import in_order
from censusgrid.methods.findings import Findings
from censusgrid.methods.task import Evidence, Fit, Model, Task

# Zones of up to this many cells settle in a round or two from an even spread.
_SMALL_ZONE = 400
TOLERANCE = 1e-3
_MIN_STEPS = 30
# The counts of nearly empty zones are lost in the rounding of their neighbours' densities.
_NEGLIGIBLE = 1e-6
_MAX_NEWTON_STEPS = 100


def fit(task: Task) -> Fit:
    models: dict[int, Model] = {
        year: _fit_year(evidence, task.settings.max_cells, task.threads)
        for year, evidence in task.years.items()
    }
    return Fit(models, Findings(task.resolution, []))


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


@dataclass(frozen=True)
class Mesh:
    """Nodes, sorted by zone and cell. Areas are in square kilometres."""

    lattice: Lattice
    zone: Ints
    cell: Ints
    area: Floats
    habitable: Floats

    @classmethod
    def of(cls, partition: Partition, zones: Zones, edge: int, threads: int) -> Self:
        lattice = Lattice.over(partition.grid, edge)

        def of_window(window: int) -> tuple[Ints, Ints, Floats, Floats]:
            pieces = partition.pieces(window)
            zone = zones.of_unit[pieces.unit]
            cell = lattice.cell_of(*_rows_and_columns(partition.grid, pieces))
            part = cls.merged(lattice, zone, cell, pieces.area, pieces.habitable)
            return part.zone, part.cell, part.area, part.habitable

        parts = zip(*in_order(of_window, partition.grid.windows, threads), strict=True)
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


@dataclass(frozen=True)
class Surface:
    lattice: Lattice
    means: Floats
    """The density of each cell; NaN outside the study area."""
    shared: Ints
    """The nodes of cells that hold several, as `zone * lattice.cells + cell`, sorted."""
    shared_densities: Floats

    @classmethod
    def of(cls, mesh: Mesh, density: Floats) -> Self:
        means = ratio(mesh.per_cell(density * mesh.area), mesh.per_cell(mesh.area), np.nan)
        shared = np.flatnonzero(np.bincount(mesh.cell)[mesh.cell] > 1)
        keys = mesh.zone[shared] * mesh.lattice.cells + mesh.cell[shared]
        order = np.argsort(keys, kind="stable")
        return cls(mesh.lattice, means.astype(np.float32), keys[order], density[shared[order]])

    def predict(self, evidence: Evidence, window: int) -> Arrays:
        pieces = evidence.partition.pieces(window)
        row, column = _rows_and_columns(evidence.partition.grid, pieces)
        zone = evidence.known_counts.training.of_unit[pieces.unit]
        return {"density": self.at(row + 0.5, column + 0.5, zone)}

    def at(self, row: Floats, column: Floats, zone: Ints) -> Floats:
        """Bilinear, at positions in finest cells. A zone reads its own node where it has one."""
        lattice = self.lattice
        down, across = row / lattice.edge + 0.5, column / lattice.edge + 0.5
        top, left = down.astype(np.intp), across.astype(np.intp)
        down, across, corner = down - top, across - left, top * lattice.columns + left
        is_shared = np.zeros(lattice.cells, bool)
        is_shared[self.shared % lattice.cells] = True
        sums, weights = np.zeros((2, len(zone)))
        for below, right in product([0, 1] if lattice.edge > 1 else [0], repeat=2):
            cell = corner + (below * lattice.columns + right)
            values, asking = self.means[cell], np.flatnonzero(is_shared[cell])
            keys = zone[asking] * lattice.cells + cell[asking]
            found = np.searchsorted(self.shared, keys).clip(max=len(self.shared) - 1)
            own = self.shared[found] == keys
            values[asking[own]] = self.shared_densities[found[own]]
            weight = (down if below else 1 - down) * (across if right else 1 - across)
            weights += weight * np.isfinite(values)
            sums += weight * np.fmax(values, 0)
        return ratio(sums, weights)


def _fit_year(evidence: Evidence, max_cells: int, threads: int) -> Surface:
    grid, zones = evidence.partition.grid, evidence.known_counts.training
    edge = math.ceil(math.sqrt(grid.extent().cells / max_cells))
    mesh, zone_of_part = _split_by_island(Mesh.of(evidence.partition, zones, edge, threads))
    habitable = sum_by(mesh.zone, mesh.habitable)
    share = ratio(habitable, sum_by(zone_of_part, habitable)[zone_of_part])
    count = zones.count[zone_of_part] * share
    return Surface.of(replace(mesh, zone=zone_of_part[mesh.zone]), _solve(grid, mesh, count))


def _split_by_island(mesh: Mesh) -> tuple[Mesh, Ints]:
    """A zone's islands become zones. Else the smoothest surface would pile its people on one."""
    lattice = mesh.lattice
    land = mesh.per_cell(np.ones(len(mesh.cell))).reshape(lattice.rows, lattice.columns)
    island, islands = ndimage.label(land)
    keys = mesh.zone * (islands + 1) + island.ravel()[mesh.cell]
    parts, part = np.unique(keys, return_inverse=True)
    return Mesh.merged(lattice, part, mesh.cell, mesh.area, mesh.habitable), parts // (islands + 1)


def _solve(grid: Grid, mesh: Mesh, count: Floats) -> Floats:
    if np.bincount(mesh.zone).max() <= _SMALL_ZONE:
        return relax(mesh, count, ratio(count, sum_by(mesh.zone, mesh.habitable))[mesh.zone])
    edge = mesh.lattice.edge
    coarser = mesh.on(Lattice.over(grid, 2 * edge))
    guess = Surface.of(coarser, _solve(grid, coarser, count))
    row, column = mesh.lattice.corner_of(mesh.cell)
    return relax(mesh, count, guess.at(row + edge / 2, column + edge / 2, mesh.zone))


def _rows_and_columns(grid: Grid, pieces: Pieces) -> tuple[Ints, Ints]:
    """The row and column of each piece in the whole grid."""
    rows, columns = grid.extent().overlap(pieces.frame)
    row, column = np.divmod(pieces.cell, pieces.frame.columns)
    return row + rows.start, column + columns.start


def relax(mesh: Mesh, count: Floats, density: Floats) -> Floats:
    """Works in rounds, until one moves less than `TOLERANCE` of the count of every zone.

    The slowest error fades by a constant factor in as many steps as its zone is cells wide, so a
    round is that long, and what it moves is about what is left to move.
    """
    nodes, columns = np.bincount(mesh.zone), mesh.lattice.columns
    starts, steps = np.cumsum([0, *nodes]), max(math.isqrt(nodes.max()), _MIN_STEPS)
    share = ratio(mesh.area, mesh.per_cell(mesh.area)[mesh.cell])
    # Four neighbours, and a factor of two that keeps the chequerboard pattern from growing.
    pull = share / 8
    around = mesh.per_cell(pull)
    stay = 1 - np.sum([around[mesh.cell + offset] for offset in (-columns, -1, 1, columns)], 0)
    lift = ratio(mesh.habitable, share)
    fixed = mesh.cell.astype(np.uint32), pull, stay, mesh.habitable, lift
    allowed = TOLERANCE * (count + _NEGLIGIBLE * count.mean())

    density, ahead, shifts, run = density.copy(), density.copy(), np.zeros(len(count)), 0
    while True:
        before = density.copy()
        for _ in range(steps):
            momentum = run / (run + 3)
            uphill = _step(density, ahead, shifts, momentum, count, starts, around, columns, *fixed)
            run = 0 if uphill else run + 1
        if not (sum_by(mesh.zone, abs(density - before) * mesh.habitable) > 2 * allowed).any():
            return density


@compiled
def _step(
    density: Floats,
    ahead: Floats,
    shifts: Floats,
    momentum: float,
    count: Floats,
    starts: Ints,
    cells: Floats,
    columns: int,
    cell: Ints,
    pull: Floats,
    stay: Floats,
    habitable: Floats,
    lift: Floats,
) -> bool:
    """Smooth `ahead`, restore the counts, and overshoot. Returns whether momentum misled it."""
    cells[:] = 0
    for node in range(len(cell)):
        cells[cell[node]] += pull[node] * ahead[node]
    scratch, uphill = np.empty(np.diff(starts).max()), 0.0
    for zone in range(len(count)):
        own = slice(starts[zone], starts[zone + 1])
        old, start, places, kept = density[own], ahead[own], cell[own], stay[own]
        smoothed, lifts, weights = scratch[: len(old)], lift[own], pull[own]
        for node, at in enumerate(places):
            near = cells[at - columns] + cells[at - 1] + cells[at + 1] + cells[at + columns]
            smoothed[node] = kept[node] * start[node] + near
        shift = shifts[zone] = _shift(smoothed, habitable[own], lifts, count[zone], shifts[zone])
        for node in range(len(old)):
            new = max(smoothed[node] + shift * lifts[node], 0.0)
            uphill += weights[node] * (start[node] - new) * (new - old[node])
            start[node], old[node] = new + momentum * (new - old[node]), new
    return uphill > 0


@compiled
def _shift(values: Floats, habitable: Floats, lift: Floats, count: float, shift: float) -> float:
    """By Newton's method, the shift that gives `max(values + shift * lift, 0)` the count."""
    if count == 0:
        return -1e100
    previous = -1
    for _ in range(_MAX_NEWTON_STEPS):
        base, rate, positive = 0.0, 0.0, 0
        for node in range(len(values)):
            if values[node] + shift * lift[node] > 0:
                base += habitable[node] * values[node]
                rate += habitable[node] * lift[node]
                positive += 1
        if positive == previous:
            break
        # From too far below there is no slope to follow, so start again from above.
        shift, previous = (count - base) / rate if rate else 1e100, positive
    return shift
