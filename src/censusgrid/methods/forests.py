"""Random forests, and what their out-of-bag rows tell."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.scores import r_squared
from censusgrid.core.threads import in_order
from censusgrid.methods.findings import percentages, rise_in_loss
from censusgrid.methods.trees import Trees

_LEAF_ROWS = 3


@dataclass(frozen=True)
class Forest:
    trees: Trees
    rows: Floats
    target: Floats
    out_of_bag: list[Ints]

    def error(self, trees: int | None = None) -> float:
        """Mean squared error of the first `trees` together, each on the rows that it never saw."""
        estimate, target = self._out_of_bag(trees)
        return float(np.mean((estimate - target) ** 2)) if len(target) else np.inf

    def r_squared(self) -> float:
        return r_squared(*self._out_of_bag())

    def _out_of_bag(self, trees: int | None = None) -> tuple[Floats, Floats]:
        """Estimate and target of the rows that some tree never saw."""
        sums, votes = np.zeros((2, len(self.rows)))
        for index, unseen in enumerate(self.out_of_bag[:trees]):
            sums[unseen] += self.trees.predict(self.rows[unseen], slice(index, index + 1))
            votes[unseen] += 1
        return ratio(sums, votes)[votes > 0], self.target[votes > 0]

    def importance(self, seed: int, threads: int = 1) -> Floats:
        """Permutation importance as a percentage of the total.

        As in R's randomForest, each column's rise in error is divided by its spread over the trees.
        """

        def rises(index: int) -> Floats:
            unseen, tree = self.out_of_bag[index], slice(index, index + 1)
            rows, target = self.rows[unseen], self.target[unseen]
            shuffled = np.random.default_rng([seed, index]).permuted(rows, axis=0)

            def error(variant: Floats) -> float:
                return float(np.mean((self.trees.predict(variant, tree) - target) ** 2))

            return rise_in_loss(error, rows, shuffled)

        tested = [index for index, unseen in enumerate(self.out_of_bag) if len(unseen)]
        by_tree = np.array(list(in_order(rises, tested, threads)) or [np.zeros(self.rows.shape[1])])
        return percentages(ratio(by_tree.mean(axis=0), by_tree.std(axis=0)))


def grow(
    rows: Floats, target: Floats, trees: int, split_size: int, seed: int, threads: int = 1
) -> Forest:
    """Bags scikit-learn's trees.

    Its own forest takes a third longer on few zones, and upsets the process's warning filters when
    several folds grow at once.
    """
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
