"""XGBoost's regression trees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost

from censusgrid.core.arrays import Floats, once_per_run
from censusgrid.methods.findings import percentages


@dataclass(frozen=True)
class BoostedTrees:
    booster: xgboost.Booster

    @classmethod
    def train(cls, rows: Floats, target: Floats, rounds: int, seed: int, **settings: Any) -> Self:
        """On one thread, since sums in another order would round differently."""
        settings |= {"base_score": target.mean(), "seed": seed, "nthread": 1}
        return cls(xgboost.train(settings, xgboost.DMatrix(rows, target, nthread=1), rounds))

    def predict(self, rows: Floats) -> Floats:
        found = once_per_run(lambda each: self.booster.inplace_predict(each.T), rows.T)
        return found.astype(np.float64)

    def gain(self) -> Floats:
        """Per column: the error that its splits removed, in percent of all such."""
        by_name = self.booster.get_score(importance_type="total_gain")
        columns = range(self.booster.num_features())
        return percentages(np.array([by_name.get(f"f{at}", 0.0) for at in columns]))
