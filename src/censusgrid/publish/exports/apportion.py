"""Random rounding that keeps the totals of groups."""

import numpy as np

from censusgrid.core.arrays import Floats, Ints, sum_by

# Fractions are added in fixed point, where no rounding error can lose or make a person.
_BITS = 36
_ONE = 1 << _BITS


def apportion(totals: Ints, values: Floats, group: Ints, random: np.random.Generator) -> Ints:
    """Round each value down or up, so that each group adds up to its total.

    A total must be its group's sum, rounded down or up. Where that was done without bias, a
    value goes up with the probability of its fraction. This is systematic sampling: a group's
    fractions are laid end to end in random order, and marks one apart pick those that go up.
    """
    whole = np.floor(values)
    wanting = (totals - sum_by(group, whole, len(totals))).astype(np.int64)
    order = np.flatnonzero(values > whole)
    order = order[np.argsort(group[order] + random.random(len(order)) / 2)]
    fractions = np.rint((values - whole)[order] * _ONE).astype(np.int64)
    members = group[order]

    laid = np.concatenate([[0], np.cumsum(fractions)])
    starts = laid[np.searchsorted(members, np.arange(len(totals) + 1))]
    # Only some places of the first mark give a group as many marks as it wants.
    excess = wanting * _ONE - np.diff(starts)
    lowest, highest = excess.clip(0, _ONE - 1), (excess + _ONE - 1).clip(0, _ONE - 1)
    shift = (random.integers(lowest, highest, endpoint=True) - starts[:-1])[members]

    rounded = whole.astype(np.int64)
    rounded[order] += ((laid[1:] + shift) >> _BITS) - ((laid[:-1] + shift) >> _BITS)
    return rounded
