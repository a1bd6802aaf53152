"""Permutation importance: what a model loses when one layer is shuffled.

scikit-learn's shuffles single columns for a single estimator. Here a layer may span several
columns, and trees or folds are each judged on the rows that they never saw.
"""

from collections.abc import Callable

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.threads import in_order


def rise_in_loss(
    loss: Callable[[Floats], float],
    rows: Floats,
    shuffled: Floats | None = None,
    layer_of_column: Ints | None = None,
    threads: int = 1,
) -> Floats:
    """Per layer: how much `loss(rows)` rises when the layer's columns come from `shuffled`.

    By default each column is a layer, and each row takes the values of the row before it, which
    shuffles rows that are in random order. `loss` gets arrays laid out in memory as `rows` is.
    """
    donors = np.roll(rows, 1, axis=0) if shuffled is None else shuffled
    layers = np.arange(rows.shape[1]) if layer_of_column is None else layer_of_column

    def with_shuffled(layer: int) -> float:
        variant = rows.copy(order="K")
        variant[:, layers == layer] = donors[:, layers == layer]
        return loss(variant)

    return np.array(list(in_order(with_shuffled, np.unique(layers).tolist(), threads))) - loss(rows)


def percentages(rises: Floats) -> Floats:
    """Each layer's share of the total. One whose shuffling does no harm has none."""
    harm = rises.clip(0)
    return 100 * ratio(harm, harm.sum())
