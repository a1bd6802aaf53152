"""The product's own regressions against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from censusgrid.methods.forests import grow
from censusgrid.methods.stepwise.fitting import least_squares
from censusgrid.methods.trees import Trees


def sample(rows, seed=0):
    """The last two columns say nothing."""
    random = np.random.default_rng(seed)
    x = random.random((rows, 4), np.float32)
    return x, 10 * x[:, 0] + 3 * np.sin(6 * x[:, 1]) + random.normal(0, 0.5, rows)


@pytest.mark.parametrize("rows", [1, 17, 5000])
def test_trees_predict_as_scikit_learn_does(rows):
    forest = RandomForestRegressor(7, random_state=0).fit(*sample(300))
    unseen, _ = sample(rows, seed=1)
    found = Trees.from_estimators(forest.estimators_).predict(unseen)
    np.testing.assert_allclose(found, forest.predict(unseen), atol=1e-5)


def test_rows_beside_a_threshold_take_the_same_side():
    x, y = sample(300)
    forest = RandomForestRegressor(3, random_state=0).fit(x[:, :1], y)
    cuts = np.float32(forest.estimators_[0].tree_.threshold)
    rows = np.concatenate([np.nextafter(cuts, -9), cuts, np.nextafter(cuts, 9)])[:, None]
    found = Trees.from_estimators(forest.estimators_).predict(rows)
    np.testing.assert_allclose(found, forest.predict(rows), atol=1e-5)


def test_the_out_of_bag_error_is_that_on_new_rows():
    forest, (x, y) = grow(*sample(1500), trees=40, split_size=2, seed=0), sample(3000, seed=1)
    assert forest.error() == pytest.approx(np.mean((forest.trees.predict(x) - y) ** 2), rel=0.2)


def test_importance_finds_the_columns_that_matter():
    percent = grow(*sample(600), trees=40, split_size=2, seed=0).importance(seed=0)
    assert percent.sum() == pytest.approx(100)
    assert percent[:2].min() > 20
    assert percent[2:].max() < 5


def test_least_squares_is_scikit_learns_whatever_the_units():
    x, y = sample(200)
    x *= np.float32([1e-3, 1, 1e2, 1])
    found, expected = least_squares(x, y), LinearRegression(tol=1e-12).fit(np.float64(x), y)
    np.testing.assert_allclose(found.slopes, expected.coef_, rtol=1e-6)
    assert found.intercept == pytest.approx(expected.intercept_)


def test_shares_that_add_up_to_one_and_constants_give_tame_slopes():
    x, y = sample(200)
    rows = np.column_stack([x[:, 0], 1 - x[:, 0] * np.float32(0.3), np.full(200, 0.1, np.float32)])
    found = least_squares(rows, y)
    expected = LinearRegression().fit(np.float64(x[:, :1]), y).predict(x[:, :1])
    np.testing.assert_allclose(found.predict(rows), expected, atol=1e-4)
    assert abs(found.slopes).max() < 50
