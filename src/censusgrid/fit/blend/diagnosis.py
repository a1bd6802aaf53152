"""How well a `blend` fits, and which layers it uses."""

import numpy as np

from censusgrid.core.arrays import Bools, Floats, ratio, sum_by
from censusgrid.core.scores import r_squared
from censusgrid.core.threads import in_order
from censusgrid.fit.blend.ensemble import Trainer
from censusgrid.fit.blend.networks import Networks

_TEST_SHARE = 0.25
_IMPORTANCE_CELLS = 8000
_IMPORTANCE_ZONES = 400


def train_and_test_r2(
    trainer: Trainer, zones: Bools, random: np.random.Generator
) -> tuple[float, float]:
    """Of zone densities, by one more network that is not shown a quarter of the zones."""
    order = random.permutation(np.flatnonzero(zones))
    test, train = np.split(order, [int(_TEST_SHARE * len(order))])
    pool, shown = trainer.pool, np.isin(np.arange(len(zones)), train)
    density = trainer.member(shown, random).density(pool.features)
    means = sum_by(pool.zone, density * pool.share, len(zones))
    # Training leaves the overall level loose, since correction sets it.
    means *= trainer.density[train].sum() / means[train].sum()
    return r_squared(means[train], trainer.density[train]), r_squared(
        means[test], trainer.density[test]
    )


def importance(
    trainer: Trainer, networks: Networks, random: np.random.Generator, threads: int
) -> Floats:
    """Per layer: the people who move within their zones when it is shuffled, in % of all such."""
    pool = trainer.pool
    zones = random.permutation(np.unique(pool.zone))[:_IMPORTANCE_ZONES]
    cells = random.permutation(np.flatnonzero(np.isin(pool.zone, zones)))[:_IMPORTANCE_CELLS]
    inputs, zone, share = pool.features.take(cells, axis=1), pool.zone[cells], pool.share[cells]

    def people(layer: int | None) -> Floats:
        shuffled = inputs.copy()
        if layer is not None:
            pair = slice(2 * layer, 2 * layer + 2)
            shuffled[pair] = np.roll(inputs[pair], 1, axis=1)
        weight = networks.density(shuffled) * share
        return weight * trainer.count[zone] / sum_by(zone, weight)[zone]

    baseline, *variants = in_order(people, [None, *range(len(inputs) // 2)], threads)
    moved = np.abs(np.array(variants) - baseline).sum(axis=1)
    return 100 * ratio(moved, moved.sum())
