"""A solved surface, which can be read between its nodes."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from censusgrid.core.arrays import Arrays, Floats, Ints, ratio
from censusgrid.fit.pycnophylactic.mesh import Lattice, Mesh, places
from censusgrid.fit.task import Evidence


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
        pieces = evidence.land.pieces(window)
        row, column = places(evidence.land.grid, pieces)
        zone = evidence.knowledge.training.of_unit[pieces.unit]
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
