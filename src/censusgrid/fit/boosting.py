"""XGBoost's regression trees, as flat arrays."""

import json
from typing import Any

import numpy as np
import xgboost

from censusgrid.core.arrays import Floats, ratio
from censusgrid.fit.trees import BoostedTrees, Trees


def train(rows: Floats, target: Floats, rounds: int, seed: int, **settings: Any) -> xgboost.Booster:
    """On one thread, since sums in another order would round differently."""
    settings |= {"base_score": target.mean(), "seed": seed, "nthread": 1}
    return xgboost.train(settings, xgboost.DMatrix(rows, target, nthread=1), rounds)


def gain_of(booster: xgboost.Booster) -> Floats:
    """Per column: the error that its splits removed, in percent of all such."""
    by_name = booster.get_score(importance_type="total_gain")
    gain = np.array([by_name.get(f"f{at}", 0.0) for at in range(booster.num_features())])
    return 100 * ratio(gain, gain.sum())


def flattened(booster: xgboost.Booster) -> BoostedTrees:
    model = json.loads(booster.save_raw("json"))["learner"]
    trees = model["gradient_booster"]["model"]["trees"]

    def joined(name: str) -> Any:
        return np.concatenate([tree[name] for tree in trees])

    # A leaf keeps its value where a split keeps its threshold.
    numbers = joined("split_conditions").astype(np.float32)
    flat = Trees.from_nodes(
        [len(tree["split_conditions"]) for tree in trees],
        joined("split_indices"),
        # XGBoost sends a row that equals the threshold to the right.
        np.nextafter(numbers, -np.inf).astype(np.float64),
        np.stack([joined("left_children"), joined("right_children")], axis=1),
        numbers.astype(np.float64),
    )
    base = np.array(json.loads(model["learner_model_param"]["base_score"])).item()
    return BoostedTrees(base, flat, gain_of(booster))
