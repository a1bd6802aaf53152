"""Cubist's rules as flat arrays.

The library's own `predict` goes by way of text, and takes a minute per million cells: some 400
times as long.
"""

from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats, Ints, once_per_run
from censusgrid.core.compiling import compiled

_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Rules:
    """A committee answers with the mean of its rules that apply, and the model with theirs."""

    starts: Ints
    """The first rule of each committee, and then the number of rules."""
    above: Floats
    up_to: Floats
    """Per rule and column, the values to which it applies."""
    intercepts: Floats
    slopes: Floats
    limits: Floats
    """Per rule, the least and the most that it answers."""
    otherwise: float

    def predict(self, rows: Floats) -> Floats:
        rules = self.above, self.up_to, self.intercepts, self.slopes, self.limits
        columns = np.ascontiguousarray(rows.T, np.float32)
        return once_per_run(lambda each: _mean(each, self.starts, *rules, self.otherwise), columns)


@compiled
def _mean(
    columns: Floats,
    starts: Ints,
    above: Floats,
    up_to: Floats,
    intercepts: Floats,
    slopes: Floats,
    limits: Floats,
    otherwise: float,
) -> Floats:
    """Every rule is worked out for a whole block of rows, in loops without branches."""
    total = np.zeros(columns.shape[1])
    value, applies = np.empty(_BLOCK_ROWS), np.empty(_BLOCK_ROWS)
    sums, votes = np.empty(_BLOCK_ROWS), np.empty(_BLOCK_ROWS)
    for first in range(0, len(total), _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, len(total) - first)
        for committee in range(len(starts) - 1):
            sums[:], votes[:] = 0, 0
            for rule in range(starts[committee], starts[committee + 1]):
                value[:], applies[:] = intercepts[rule], 1
                for at in range(len(columns)):
                    column = columns[at][first : first + size]
                    slope, low, high = slopes[rule, at], above[rule, at], up_to[rule, at]
                    if slope:
                        for row in range(size):
                            value[row] += slope * column[row]
                    if low > -np.inf or high < np.inf:
                        for row in range(size):
                            applies[row] *= (column[row] > low) & (column[row] <= high)
                least, most = limits[rule]
                for row in range(size):
                    sums[row] += applies[row] * min(max(value[row], least), most)
                    votes[row] += applies[row]
            for row in range(size):
                total[first + row] += sums[row] / votes[row] if votes[row] else otherwise
    return total / (len(starts) - 1)
