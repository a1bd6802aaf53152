"""Held-out validation: what a fold hides, and that nothing hidden reaches its model."""

import numpy as np
import pytest
from builders.geodata import CRS, box
from builders.studies import prepare_units
from builders.towns import random_town

from censusgrid.config.methods import METHODS
from censusgrid.validation.against_census import score_held_out, score_in_sample
from censusgrid.validation.folds import assign_folds

GRID = {"crs": CRS, "resolutions": [600, 200]}
CASES = {
    "districts as groups": {"districts": 8},
    "clusters as groups": {"districts": 2},
    "two sets of borders": {"districts": 8, "years": (2010, 2020)},
    "control": {"districts": 8, "control": "district"},
    "control, clusters": {"districts": 4, "control": "district"},
    "gaps": {"districts": 8, "known_share": 0.7},
}


def folds_of(prepared):
    censuses = {year: each.census for year, each in prepared.years.items()}
    return assign_folds(
        censuses, {year: each.polygons for year, each in prepared.years.items()}, 3, 0
    )


@pytest.fixture(scope="module", params=CASES)
def true_and_scrambled(request, tmp_path_factory):
    """The raw tables are rewritten with each group's people of fold 0 dealt out anew."""
    folder = tmp_path_factory.mktemp("town")
    town = random_town(folder, streets=40, grid=GRID, **CASES[request.param])
    true, random = town.prepare(), np.random.default_rng(0)
    for year, folds in folds_of(true).items():
        people, zone = (
            town.streets[year].people.to_numpy(copy=True),
            folds.known_counts.training.of_unit,
        )
        for group in np.unique(folds.group[folds.fold == 0]):
            members = folds.group[zone] == group
            people[members] = random.multinomial(
                people[members].sum(), random.dirichlet(np.ones(members.sum()))
            )
        assert (people != town.streets[year].people).sum() > 5
        town.write_counts(year, people)
    return true, town.prepare()


@pytest.mark.parametrize("method", METHODS)
def test_scrambling_hidden_counts_leaves_their_folds_prediction_unchanged(
    true_and_scrambled, method
):
    np.testing.assert_equal(*(each.counts(method, 0) for each in true_and_scrambled))


def test_the_scrambling_does_reach_the_other_folds(true_and_scrambled):
    one, other = (each.counts("mlr", 1) for each in true_and_scrambled)
    assert not np.array_equal(one[2020][0]["count"], other[2020][0]["count"])


def test_every_fold_hides_zones_and_keeps_the_total(true_and_scrambled):
    for folds in folds_of(true_and_scrambled[0]).values():
        whole = folds.known_counts.training
        assert (folds.fold >= 0).mean() > 0.8
        for known in map(folds.known_without, range(3)):
            assert len(known.training) < len(whole)
            assert known.training.count.sum() == known.control.count.sum() == whole.count.sum()


def test_the_same_ground_is_hidden_in_every_year(tmp_path):
    town = random_town(tmp_path, streets=150, districts=8, years=(2010, 2020), covariates={})
    folds = folds_of(town.prepare())
    early, late = (town.streets[year].assign(fold=folds[year].fold) for year in (2010, 2020))
    shared = early.overlay(late, keep_geom_type=True)
    assert shared[shared.fold_1 == shared.fold_2].area.sum() > 0.85 * shared.area.sum()


def row_of_units(folder, counts, width=200):
    shapes = [box(width * at, 0, width * (at + 1), 200) for at in range(len(counts))]
    return prepare_units(
        folder, shapes, counts=counts, ids=[f"{at:02}" for at in range(len(counts))]
    )


def held_out(prepared):
    folds = folds_of(prepared)
    counts = [prepared.counts("areal", fold)[2020] for fold in range(3)]
    return score_held_out("areal", 2020, prepared.years[2020].partition, folds[2020], counts)


def test_held_out_scores_worked_by_hand(tmp_path):
    """Neighbours are merged in threes, and each gets 20."""
    scores = held_out(row_of_units(tmp_path, [10, 10, 40] * 4))
    assert [(score.resolution, score.protocol) for score in scores] == [
        (200, "held_out"),
        (100, "held_out"),
    ]
    for score in scores:
        assert score.unit_km2 == pytest.approx(0.04)
        assert score.measures["n"] == 12
        assert score.measures["pct_misplaced"] == pytest.approx(100 / 3)


@pytest.mark.parametrize("units", [1, 11])
def test_too_few_units_give_no_held_out_score(tmp_path, units):
    assert held_out(row_of_units(tmp_path, [10] * units)) == []


def test_in_sample_errors_come_from_cells_that_straddle_units(tmp_path):
    prepared = row_of_units(tmp_path, [10, 30], width=100)
    year, counts = prepared.years[2020], prepared.counts("areal")[2020]
    scores = score_in_sample(
        "areal", 2020, year.partition, year.census.known_counts().training, counts
    )
    assert {score.resolution: score.measures["mae"] for score in scores} == {200: 10, 100: 0}
