from itertools import combinations

import esda
import numpy as np
import pytest
from builders.geodata import box, write_features
from builders.studies import prepare_units
from builders.towns import random_town
from libpysal.weights import KNN

from censusgrid.core.neighbours import nearest_others
from censusgrid.core.store import subtotals
from censusgrid.validation.residuals import HabitableZones, Residuals, global_moran, local_moran


def patchy(number):
    random = np.random.default_rng(0)
    points = random.uniform(0, 10, (number, 2))
    return points, np.sin(points[:, 0]) + random.lognormal(0, 0.8, number)


@pytest.mark.parametrize(("number", "k"), [(200, 8), (9, 4)])
def test_global_and_local_i_are_those_of_esda(number, k):
    points, values = patchy(number)
    weights, neighbours = KNN(points, k), nearest_others(points, k)
    theirs, ours = esda.Moran(values, weights, permutations=0), global_moran(values, neighbours)
    assert (ours.i, ours.expected) == pytest.approx((theirs.I, theirs.EI))
    assert (ours.z, ours.p) == pytest.approx((theirs.z_rand, theirs.p_rand))

    theirs, ours = (
        esda.Moran_Local(values, weights, permutations=0),
        local_moran(values, neighbours, 0),
    )
    np.testing.assert_allclose(ours.i, theirs.Is)
    quadrants = np.array(["", "HH", "LH", "LL", "HL"])[theirs.q]
    assert ours.cluster == np.where(ours.p < 0.05, quadrants, "").tolist()
    assert number < 10 or {"HH", "LL", ""} <= set(ours.cluster)


def test_local_p_is_that_of_all_possible_neighbours():
    points, values = patchy(12)
    neighbours, expected = nearest_others(points, 3), []
    for at, near in enumerate(neighbours):
        sums = np.sum(list(combinations(np.delete(values, at), 3)), axis=1) - values[near].sum()
        expected.append(min(2 * min(np.mean(sums >= -1e-9), np.mean(sums <= 1e-9)), 1))
    np.testing.assert_allclose(local_moran(values, neighbours, 0).p, expected, atol=0.03)


def residuals(folder, method, counts, predicted):
    """Of units of 1 km² in a row, and one more in the water, whose people no model can place."""
    shapes = [box(1000 * at, 0, 1000 * at + 1000, 1000) for at in range(len(counts) + 1)]
    write_features(folder / "water.gpkg", [shapes[-1].buffer(1)])
    prepared = prepare_units(folder, shapes, counts=[*counts, 50], mask={"path": "water.gpkg"})
    year = prepared.years[2020]
    trend = {0: subtotals("trend", np.arange(len(shapes)), np.array([*predicted, 0.0]))}
    return Residuals.of(method, HabitableZones.of(year.partition, year.census), trend)


@pytest.mark.parametrize(
    ("method", "expected"), [("ols", [11, 18, 27, 34]), ("blend", [20, 0, 0, -20])]
)
def test_only_a_relative_density_is_scaled_to_the_census(tmp_path, method, expected):
    found = residuals(tmp_path, method, [10, 20, 30, 40], [-1, 2, 3, 6])
    np.testing.assert_allclose(found.values, expected, rtol=0.02, atol=1e-9)


@pytest.mark.parametrize(
    ("counts", "predicted"), [([5, 9, 2], [1, 1, 1]), ([5, 9, 2, 7], [5, 9, 2, 7 + 1e-6])]
)
def test_too_few_zones_or_an_exact_fit_have_no_i(tmp_path, counts, predicted):
    overall, local = residuals(tmp_path, "ols", counts, predicted).moran(0)
    assert np.isnan([overall.i, *local.i]).all()


def test_what_known_streets_leave_of_a_district_goes_by_its_id(tmp_path):
    town = random_town(tmp_path, known_share=0.5, mask=None, covariates={})
    year, streets = town.prepare().years[2020], town.streets[2020]
    places = HabitableZones.of(year.partition, year.census)
    expected = {
        ("street", row.street, False): row.people for row in streets[streets.known].itertuples()
    }
    for name, members in streets.groupby("district"):
        if not members.known.all():
            expected["district", name, members.known.any()] = members.people[~members.known].sum()
    assert any(remainder for _, _, remainder in expected)
    assert dict(zip(places.ids, places.count, strict=True)) == expected
