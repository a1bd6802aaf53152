import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from censusgrid.core.neighbours import nearest_others, patches


def clustered(seed, number):
    random = np.random.default_rng(seed)
    return random.normal(size=(number, 2)) * random.lognormal(0, 1.5, (number, 1))


def test_patches_hold_each_target_once_with_every_source_in_reach():
    targets, sources = clustered(0, 3000), clustered(1, 900)
    distance = cdist(targets, sources)
    wanted = distance <= 2 * np.sort(distance)[:, 4, None]
    offered = np.zeros(distance.shape, int)
    for patch in patches(targets, sources, 5, lambda fifth: 2 * fifth):
        offered[np.ix_(patch.targets, patch.sources)] += 1
    assert (offered[wanted] == 1).all()


def test_patches_of_even_points_leave_out_most_pairs():
    points = np.random.default_rng(0).random((5000, 2))
    pairs = sum(len(each.targets) * len(each.sources) for each in patches(points, points, 5))
    assert pairs < 0.1 * 5000**2


def test_nearest_others_are_those_of_a_tree():
    points = clustered(2, 2000)
    np.testing.assert_equal(nearest_others(points, 6), KDTree(points).query(points, 7)[1][:, 1:])


def test_points_in_one_place_are_not_their_own_neighbours():
    assert nearest_others(np.ones((400, 2)), 2)[:3].tolist() == [[1, 2], [0, 2], [0, 1]]
