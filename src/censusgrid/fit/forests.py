"""Random forests, and what their out-of-bag rows tell."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.threads import in_order
from censusgrid.fit.trees import Trees

_LEAF_ROWS = 3


@dataclass(frozen=True)
class Forest:
    trees: Trees
    rows: Floats
    target: Floats
    out_of_bag: list[Ints]

    def error(self, rows: Floats | None = None, trees: int | None = None) -> float:
        """Mean squared error of the first `trees`, each on the rows that it never saw."""
        rows = self.rows if rows is None else rows
        sums, votes = np.zeros((2, len(rows)))
        for index, unseen in enumerate(self.out_of_bag[:trees]):
            sums[unseen] += self.trees.predict(rows[unseen], slice(index, index + 1))
            votes[unseen] += 1
        errors = (ratio(sums, votes) - self.target)[votes > 0]
        return float(np.mean(errors**2)) if len(errors) else np.inf

    def importance(self, seed: int, threads: int = 1) -> Floats:
        """The rise in error when a column is shuffled, as a percentage of all rises."""
        # Few rows make one shuffle noisy.
        repeats = int(np.clip(1000 // len(self.rows), 1, 5))
        baseline = self.error()

        def rise(column: int) -> float:
            random, rows = np.random.default_rng([seed, column]), self.rows.copy()
            errors = []
            for _ in range(repeats):
                random.shuffle(rows[:, column])
                errors.append(self.error(rows))
            return max(float(np.mean(errors)) - baseline, 0) if np.isfinite(baseline) else 0

        rises = np.array(list(in_order(rise, range(self.rows.shape[1]), threads)))
        return 100 * ratio(rises, rises.sum())


def grow(
    rows: Floats, target: Floats, trees: int, split_size: int, seed: int, threads: int = 1
) -> Forest:
    rows = np.ascontiguousarray(rows, np.float32)

    def one_tree(index: int) -> tuple[DecisionTreeRegressor, Ints]:
        random = np.random.default_rng([seed, index])
        draws = np.bincount(random.integers(len(rows), size=len(rows)), minlength=len(rows))
        tree = DecisionTreeRegressor(
            max_features=min(split_size, rows.shape[1]),
            min_samples_split=2 * _LEAF_ROWS,
            random_state=int(random.integers(2**31)),
        )
        tree.fit(rows, target, sample_weight=draws.astype(float), check_input=False)
        return tree, np.flatnonzero(draws == 0)

    estimators, unseen = zip(*in_order(one_tree, range(trees), threads), strict=True)
    return Forest(Trees.from_estimators(estimators), rows, target, list(unseen))
