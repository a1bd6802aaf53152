"""Fit `pycnophylactic`: solve on large cells first, and start each finer solve from the last."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.grid import Grid
from censusgrid.fit.findings import Findings
from censusgrid.fit.pycnophylactic.mesh import Lattice, Mesh
from censusgrid.fit.pycnophylactic.relaxation import relax
from censusgrid.fit.pycnophylactic.surface import Surface
from censusgrid.fit.task import Evidence, Fit, Model, Task

# Zones of up to this many cells settle in a round or two from an even spread.
_SMALL_ZONE = 400


def fit(task: Task) -> Fit:
    models: dict[int, Model] = {
        year: _fit_year(evidence, task.settings.max_cells, task.threads)
        for year, evidence in task.years.items()
    }
    return Fit(models, Findings(task.resolution, []))


def _fit_year(evidence: Evidence, max_cells: int, threads: int) -> Surface:
    grid, zones = evidence.land.grid, evidence.knowledge.training
    edge = math.ceil(math.sqrt(grid.extent().cells / max_cells))
    mesh, zone_of_part = _split_by_island(Mesh.of(evidence.land, zones, edge, threads))
    habitable = sum_by(mesh.zone, mesh.habitable)
    count = zones.count[zone_of_part] * ratio(
        habitable, sum_by(zone_of_part, habitable)[zone_of_part]
    )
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
