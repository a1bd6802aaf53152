import numpy as np
import pytest

from censusgrid.methods.findings import percentages, rise_in_loss

ROWS = np.random.default_rng(0).normal(size=(20_000, 4))
SLOPES = np.array([1.0, 2.0, 0.0, 3.0])


def squared_error(rows):
    return np.mean(((rows - ROWS) @ SLOPES) ** 2)


def test_shuffling_a_column_of_a_plane_costs_twice_its_squared_slope():
    assert rise_in_loss(squared_error, ROWS) == pytest.approx(2 * SLOPES**2, rel=0.05)


def test_the_columns_of_a_layer_are_shuffled_together():
    rises = rise_in_loss(squared_error, ROWS, ROWS[::-1], np.array([0, 0, 1, 1]), threads=2)
    assert rises == pytest.approx([10, 18], rel=0.05)


def test_a_layer_that_does_no_harm_has_no_share():
    assert percentages(np.array([1.0, -2.0, 3.0])).tolist() == [25, 0, 75]
    assert percentages(np.zeros(2)).tolist() == [0, 0]
