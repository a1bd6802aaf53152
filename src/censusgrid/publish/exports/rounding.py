"""Whole numbers per piece, handed down from the study's total.

The steps are the levels of the census, each unit's part of a window, and its pieces at every
resolution. Whatever is at one of these steps ends as its exact count, rounded down or up.
"""

from dataclasses import dataclass

import numpy as np

from censusgrid.census.pieces import Land
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, Ints, ratio, sum_by
from censusgrid.core.store import Windowed, subtotals
from censusgrid.core.threads import Lazy
from censusgrid.publish.exports.apportion import apportion


@dataclass(frozen=True)
class WholeCounts:
    total: int
    pieces: Lazy[int, Ints]
    """Per window, for the finest pieces."""


def whole_counts(
    land: Land, census: YearCounts, counts: Windowed, seed: int, threads: int = 1
) -> WholeCounts:
    windows, zones = land.grid.windows, census.knowledge().control
    parts = Lazy(
        lambda window: subtotals("units", land.pieces(window).unit, counts[window]["count"]),
        windows,
    ).collect(threads)
    unit, stored = (
        np.concatenate([part[f"units.{name}"] for part in parts.values()])
        for name in ("groups", "sums")
    )
    # Pieces are stored in float32, which can put a large unit off by a few people.
    per_unit = sum_by(unit, stored, census.hierarchy.units)
    scale = ratio(zones.count, zones.sums(per_unit))[zones.of_unit]

    random = np.random.default_rng(seed)
    unit_totals = _whole_units(census, per_unit * scale, random)
    shares = apportion(unit_totals, stored * scale[unit], unit, random)
    ends = np.cumsum([len(part["units.groups"]) for part in parts.values()])
    share_of = dict(zip(windows, np.split(shares, ends[:-1]), strict=True))

    def of_window(window: int) -> Ints:
        coarsest, *finer = (land.pieces(window, size) for size in land.grid.resolutions)
        groups: list[Ints] = [np.searchsorted(parts[window]["units.groups"], coarsest.unit)]
        groups += [pieces.parent for pieces in finer]
        values = [counts[window]["count"] * scale[[coarsest, *finer][-1].unit]]
        for group in reversed(groups[1:]):
            values.insert(0, sum_by(group, values[0]))
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[window]))
        whole = share_of[window]
        for exact, group in zip(values, groups, strict=True):
            whole = apportion(whole, exact, group, random)
        return whole

    return WholeCounts(int(unit_totals.sum()), Lazy(of_window, windows))


def _whole_units(census: YearCounts, per_unit: Floats, random: np.random.Generator) -> Ints:
    tiers = census.hierarchy.tiers
    steps, exact = [], per_unit
    for depth in reversed(range(len(tiers))):
        if depth < census.kept_tiers:
            # A whole count holds even where fractional ones within it were typed a little short.
            stated = census.counts[depth]
            exact = np.where((stated % 1 == 0) & (abs(stated - exact) < 1), stated, exact)
        parent = np.zeros(len(exact), int)
        parent[tiers[depth].of_unit] = tiers[depth - 1].of_unit if depth else 0
        steps.append((exact, parent))
        exact = sum_by(parent, exact)
    whole: Ints = np.rint(exact).astype(np.int64)
    for exact, parent in reversed(steps):
        whole = apportion(whole, exact, parent, random)
    return whole
