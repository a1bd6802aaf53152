"""From a density to the weight by which a piece shares in a count."""

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Floats, Ints, ratio, sum_by
from censusgrid.core.sampling import systematic
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import Lazy
from censusgrid.errors import BrokenPromiseError

_SAMPLE_PER_UNIT = 24


def weights_of(density: Floats, pieces: Pieces) -> Floats:
    return density.clip(0) * pieces.habitable


def with_unit_weights(arrays: Arrays, pieces: Pieces) -> Arrays:
    """Add the window's share of `unit_weights` to arrays that hold a `density`."""
    if not np.isfinite(arrays["density"]).all():
        raise BrokenPromiseError("A method returned a density that is not finite.")
    return {**arrays, **subtotals("weights", pieces.unit, weights_of(arrays["density"], pieces))}


def unit_weights(densities: Windowed) -> Floats:
    """Summed over all tiles."""
    return gather(densities.values(), "weights", 0)


def with_unit_trend(arrays: Arrays, pieces: Pieces) -> Arrays:
    """Add the window's share of `unit_trend` to arrays that hold a model's own `density`."""
    return {**arrays, **subtotals("trend", pieces.unit, arrays["density"] * pieces.habitable)}


def unit_trend(trend: Windowed) -> Floats:
    """What a model predicts for each unit. Unlike in a weight, a negative density counts."""
    return gather(trend.values(), "trend", 0)


def habitable_count(zones: Zones, land: Land) -> float:
    """All that a density can place: not the counts of wholly masked zones."""
    return float(zones.count[zones.sums(land.unit_habitable) > 0].sum())


def trend_sums(trend: Windowed) -> Lazy[int, Arrays]:
    """The small part of a trend that `unit_trend` reads, to outlast the rest."""
    names = "trend.groups", "trend.sums"
    return Lazy(lambda window: {name: trend[window][name] for name in names}, list(trend))


def sample_weights(density: Floats, pieces: Pieces, window: int) -> Arrays:
    """A few pieces per unit that stand for where its weight lies, and add up to it."""
    weight, unit = weights_of(density, pieces), pieces.unit
    sums = sum_by(unit, weight)
    chance = weight * ratio(np.array(_SAMPLE_PER_UNIT), sums)[unit]
    order = np.argsort(unit, kind="stable")
    drawn, stands_for = systematic(order, chance, np.random.default_rng(window))
    unit, weight = unit[drawn], weight[drawn] * stands_for
    weight *= ratio(sums, sum_by(unit, weight, len(sums)))[unit]
    return {"sample.unit": unit, "sample.rows": np.stack([*pieces.centres(drawn), weight], axis=1)}


def weight_sample(densities: Windowed) -> tuple[Ints, Floats, Floats]:
    """Unit, position and weight, over all tiles."""
    unit, rows = (
        np.concatenate([arrays[name] for arrays in densities.values()])
        for name in ("sample.unit", "sample.rows")
    )
    return unit, rows[:, :2], rows[:, 2]
