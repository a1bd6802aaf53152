import math

import numpy as np
import pytest

from censusgrid.core.scores import Errors


def test_measures_worked_by_hand_in_two_parts():
    errors = (
        Errors().add(np.array([2, 2]), np.array([1, 3])).add(np.array([4, 8]), np.array([6, 6]))
    )
    assert errors.measures() == pytest.approx(
        {
            "n": 4,
            "mae": 1.5,
            "rmse": math.sqrt(2.5),
            "pct_rmse": 25 * math.sqrt(2.5),
            "r": 16 / math.sqrt(24 * 18),
            "r2": 1 - 10 / 18,
            "pct_misplaced": 18.75,
        }
    )


@pytest.mark.parametrize(
    ("truth", "undefined"),
    [
        ([0.1, 0.1, 0.1], {"r", "r2"}),
        ([0, 0, 0], {"r", "r2", "pct_rmse", "pct_misplaced"}),
        ([], {"r", "r2", "pct_rmse", "pct_misplaced", "mae", "rmse"}),
    ],
)
def test_undefined_measures_are_nan(truth, undefined):
    measures = Errors().add(np.arange(len(truth)), np.array(truth)).measures()
    assert {name for name, value in measures.items() if math.isnan(value)} == undefined
