"""Moran's I: how much a value resembles those of its nearest neighbours, weighted alike."""

import math
from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats, Ints, sum_by

_PERMUTATIONS = 9999
_SIGNIFICANT = 0.05
# Neighbours drawn in another order give the same sum but for rounding.
_TIE = 1e-9


@dataclass(frozen=True)
class GlobalMoran:
    i: float = math.nan
    expected: float = math.nan
    z: float = math.nan
    p: float = math.nan
    """Two-sided, from the mean and variance of I over all ways to shuffle the values."""


@dataclass(frozen=True)
class LocalMoran:
    i: Floats
    p: Floats
    """Two-sided, from random draws of neighbours among the other values."""
    cluster: list[str]
    """As in `HL` for a high value among low ones; empty unless significant."""


def global_moran(values: Floats, neighbours: Ints) -> GlobalMoran:
    """With the moments of Cliff and Ord (1981) under randomisation. Needs four values."""
    (n, k), scores = neighbours.shape, _standardised(values)
    i, expected = float(np.mean(scores * scores[neighbours].mean(axis=1))), -1 / (n - 1)
    mutual = np.count_nonzero(neighbours[neighbours] == np.arange(n)[:, None, None])
    s1 = (n * k + mutual) / k**2
    s2 = np.sum((1 + np.bincount(neighbours.ravel(), minlength=n) / k) ** 2)
    square = n * ((n**2 - 3 * n + 3) * s1 - n * s2 + 3 * n**2)
    square -= np.mean(scores**4) * ((n**2 - n) * s1 - 2 * n * s2 + 6 * n**2)
    variance = square / float((n - 1) * (n - 2) * (n - 3) * n**2) - expected**2
    z = (i - expected) / math.sqrt(variance) if variance > _TIE / n else math.nan
    return GlobalMoran(i, expected, z, math.erfc(abs(z) / math.sqrt(2)))


def local_moran(values: Floats, neighbours: Ints, seed: int) -> LocalMoran:
    """As Anselin (1995) defines it, with the sample variance."""
    (n, k), scores = neighbours.shape, _standardised(values)
    around = scores[neighbours].sum(axis=1)
    drawn = _distinct_draws(np.random.default_rng(seed), n - 1, k)
    rarer = np.minimum(*(_at_most(sign * scores, drawn, sign * around + _TIE) for sign in (1, -1)))
    p = np.minimum(2 * (rarer + 1) / (_PERMUTATIONS + 1), 1)
    quadrant = np.array(["LL", "LH", "HL", "HH"])[2 * (scores > 0) + (around > 0)]
    cluster = np.where(p < _SIGNIFICANT, quadrant, "").tolist()
    return LocalMoran(scores * around / k * (n - 1) / n, p, cluster)


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()


def _distinct_draws(random: np.random.Generator, among: int, number: int) -> Ints:
    """Floyd's algorithm, for all permutations at once."""
    drawn = np.empty((_PERMUTATIONS, number), np.intp)
    for column, last in enumerate(range(among - number, among)):
        pick = random.integers(last + 1, size=_PERMUTATIONS)
        drawn[:, column] = np.where((drawn[:, :column] == pick[:, None]).any(axis=1), last, pick)
    return drawn


def _at_most(scores: Floats, drawn: Ints, limits: Floats) -> Floats:
    """Per place, how many draws add up to no more than its limit.

    All places share the draws, which leave out the last. That one stands in for a place in the few
    draws that hold the place itself, so only those need a second look.
    """
    sums = scores[drawn].sum(axis=1, keepdims=True)
    swapped = sums - scores[drawn] + scores[-1]
    change = (swapped <= limits[drawn]).astype(float) - (sums <= limits[drawn])
    shared = np.searchsorted(np.sort(sums.ravel()), limits, side="right")
    return shared + sum_by(drawn.ravel(), change.ravel(), len(scores))
