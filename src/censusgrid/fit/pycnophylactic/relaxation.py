"""Find the smoothest densities of one mesh, by projected gradient steps with momentum.

Roughness is the sum, over pairs of nodes in adjacent cells, of their squared difference times their
shares of their cells. Among undivided cells that is Tobler's measure. A cell on the study's edge
counts as whole, since land that hung on a sliver would be free to take all of a zone's people.

tobler's `pycno` takes ten times as long or more, and gives each cell to a single unit.
"""

import math

import numba
import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.fit.pycnophylactic.mesh import Mesh

TOLERANCE = 1e-3
_MIN_STEPS = 30
# The counts of nearly empty zones are lost in the rounding of their neighbours' densities.
_NEGLIGIBLE = 1e-6
_MAX_NEWTON_STEPS = 100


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
    fixed = (
        mesh.cell.astype(np.uint32),
        pull,
        stay,
        mesh.habitable,
        ratio(mesh.habitable, share),
    )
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


@numba.njit(cache=True, nogil=True)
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
    scratch, slope = np.empty(np.diff(starts).max()), 0.0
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
            slope += weights[node] * (start[node] - new) * (new - old[node])
            start[node], old[node] = new + momentum * (new - old[node]), new
    return slope > 0


@numba.njit(cache=True, nogil=True)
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
