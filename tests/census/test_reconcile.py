"""A province of two districts and five streets, worked by hand."""

import numpy as np
import pytest

from censusgrid.census.reconcile import reconcile
from censusgrid.census.zones import Hierarchy, Tier
from censusgrid.errors import InputError

HIERARCHY = Hierarchy(
    [
        Tier("province", ["P"], np.zeros(5, int)),
        Tier("district", ["A", "B"], np.array([0, 0, 0, 1, 1])),
        Tier("street", list("abcde"), np.arange(5)),
    ],
    np.zeros((5, 2)),
)
_ = np.nan


def reconciled(province, districts, streets, **options):
    counts = [np.array(each, float) for each in ([province], districts, streets)]
    return reconcile(HIERARCHY, counts, 2020, **options)


def named(zones):
    streets = np.array(list("abcde"))
    return {"".join(streets[zones.of_unit == at]): count for at, count in enumerate(zones.count)}


@pytest.mark.parametrize(
    ("counts", "zones"),
    [
        ((15, [6, 9], [1, 2, 3, 4, 5]), {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}),
        ((_, [6, 9], [1, _, _, _, _]), {"a": 1, "bc": 5, "de": 9}),
        ((15, [6, _], [_, _, _, 4, _]), {"abc": 6, "d": 4, "e": 5}),
        ((15, [_, _], [1, _, 3, _, 5]), {"a": 1, "c": 3, "e": 5, "bd": 6}),
        ((_, [6, _], [6, _, _, 0, 0]), {"a": 6, "bc": 0, "d": 0, "e": 0}),
    ],
)
def test_unknown_units_share_the_rest_of_their_parent(counts, zones):
    known_counts = reconciled(*counts).known_counts()
    assert named(known_counts.training) == named(known_counts.control) == zones


def test_control_keeps_a_level_that_has_no_table_and_trains_on_the_finer():
    known_counts = reconciled(_, [_, _], [1, 2, 3, 4, 5], control="district").known_counts()
    assert named(known_counts.control) == {"abc": 6, "de": 9}
    assert len(known_counts.training) == 5


@pytest.mark.parametrize(
    ("counts", "options", "complaint"),
    [
        ((_, [7, 9], [1, 2, 3, 4, 5]), {}, r"'district'.*A \(7 against 6\)"),
        ((_, [6, 9], [7, _, _, 4, 5]), {}, r"A \(6 against 7\)"),
        ((14, [6, _], [_, _, _, 9, _]), {}, r"'province'.*P \(14 against 15\)"),
        ((_, [6, 9], [0, 0, 0, 4, 5]), {"mismatch": "trust_parent"}, r"A \(6 against 0\)"),
        ((_, [6, _], [1, 2, 3, 4, _]), {}, "no count is known for the street e,"),
    ],
)
def test_counts_that_cannot_all_hold_are_refused(counts, options, complaint):
    with pytest.raises(InputError, match=complaint):
        reconciled(*counts, **options)


@pytest.mark.parametrize(
    ("mismatch", "expected"),
    [
        ("trust_children", [[15], [6, 9], [1, 2, 3, 4, 5]]),
        ("trust_parent", [[42], [24, 18], [4, 8, 12, 8, 10]]),
    ],
)
def test_a_mismatch_is_settled_as_told_and_noted(mismatch, expected):
    census = reconciled(42, [12, 9], [1, 2, 3, 4, 5], mismatch=mismatch)
    assert [counts.tolist() for counts in census.counts] == expected
    assert len(census.notes) == 2
