"""Iterative proportional fitting: cells that add up both to their rows and to their pools."""

import numpy as np

from censusgrid.core.arrays import Bools, Floats, Ints, ratio, sum_by

_ROUNDS = 300
_TOLERANCE = 1e-9


def fill_gaps(table: Floats, totals: Floats, pool: Ints, sums: Floats, typical: Floats) -> Floats:
    """`table` without NaN, each row at its total. A gap's `pool` is its index in `sums`, or -1.

    Where the sums leave a choice, columns are in the proportions of `typical`.
    """
    row, column = np.nonzero(np.isnan(table))
    left = (totals - np.nansum(table, axis=1)).clip(0)
    table = table.copy()
    table[row, column] = rake(typical[column], row, left, pool[row, column], sums)
    # Where the counts contradict each other, a row's total comes first.
    table[table.sum(axis=1) == 0] = typical
    return table * ratio(totals, table.sum(axis=1))[:, None]


def rake(seed: Floats, row: Ints, row_sums: Floats, pool: Ints, pool_sums: Floats) -> Floats:
    """The cells most like `seed` that have the rows' sums and, if that can be, the pools'.

    A cell whose `pool` is -1 is in none.
    """
    # The last pool holds the cells that are in none.
    used, pool = np.unique(np.append(pool % (len(pool_sums) + 1), len(pool_sums)), False, True)
    pool, wanted = pool[:-1], np.append(pool_sums, np.nan)[used]
    cells = seed
    for _ in range(_ROUNDS):
        cells = cells * ratio(row_sums, sum_by(row, cells, len(row_sums)))[row]
        sums = sum_by(pool, cells, len(wanted))
        if not (off := abs(sums - wanted) > _TOLERANCE * wanted).any():
            return cells
        factor = np.where(np.isnan(wanted), 1, ratio(wanted, sums))
        cells, held_to_rows = cells * factor[pool], cells
    return _finished(held_to_rows, np.isin(row, row[off[pool]]), row, pool, wanted - sums)


def _finished(cells: Floats, open_cells: Bools, row: Ints, pool: Ints, lacking: Floats) -> Floats:
    """Scaling only creeps towards a cell that must be zero. A linear programme moves the rest."""
    from scipy import sparse
    from scipy.optimize import linprog

    start, index = cells[open_cells], np.arange(open_cells.sum())
    rows, pools = (
        sparse.csr_array((np.ones(len(index)), (each[open_cells], index)), (size, len(index)))
        for each, size in [(row, row.max() + 1), (pool, len(lacking))]
    )
    bound = np.flatnonzero(np.isfinite(lacking) & (pools.sum(axis=1) > 0))
    sums = sparse.vstack([rows, pools[bound]])
    # The unknowns are what each cell gains and what it loses.
    limits = np.concatenate([np.where(start > 0, np.inf, 0), start])
    found = linprog(
        np.ones(len(limits)),
        A_eq=sparse.hstack([sums, -sums]),
        b_eq=np.concatenate([np.zeros(rows.shape[0]), lacking[bound]]),
        bounds=np.stack([np.zeros(len(limits)), limits], axis=1),
    )
    if found.success:
        gains, losses = found.x.reshape(2, -1)
        cells[open_cells] = (start + gains - losses).clip(0)
    return cells
