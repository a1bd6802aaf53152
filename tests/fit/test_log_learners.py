"""`dasymetric_rf`, `xgboost`, `cubist` and `stack`, against their libraries and by hand."""

import sys
from dataclasses import replace
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
import xgboost
from builders.fits import fit_and_predict
from builders.geodata import box, read_band, write_features
from builders.studies import prepare_units
from builders.towns import random_town
from pydantic import ValidationError
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from censusgrid.config.methods import ESTIMATOR, METHODS, Learners, Stepwise
from censusgrid.config.study import Study
from censusgrid.methods.boosting import BoostedTrees
from censusgrid.methods.learners import cubist, fitting
from censusgrid.methods.learners.fitting import CrossValidated, log_density, score, stacked
from censusgrid.methods.stepwise.model import summarise
from censusgrid.methods.task import Evidence, Task, fit
from censusgrid.outputs import tables
from censusgrid.steps.mapping import findings as findings_in
from censusgrid.steps.preparing import Counts
from censusgrid.workflow import recipes

FOUR = ["dasymetric_rf", "xgboost", "cubist", "stack"]
SMALL = Learners(trees=20, rounds=40, rate=0.2, committees=2, folds=3)
TASK = Task({}, 100, SMALL)


def sample(rows, seed=0):
    """The last column says nothing."""
    random = np.random.default_rng(seed)
    x = random.random((rows, 4), np.float32)
    y = 8 * abs(x[:, 0] - 0.5) + 3 * x[:, 1] * (x[:, 2] > 0.5) + random.normal(0, 0.2, rows)
    return x, y


def table_of(name, findings):
    return frame(tables.TABLES[name](tables.Gathered([], {}, findings, {}, {}, {})))


def frame(table):
    header, *rows = table
    return pd.DataFrame(rows, columns=header)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return random_town(tmp_path_factory.mktemp("town"), 3, 60, mask=None, awkward=False)


def findings_of(prepared, method, settings=SMALL, bandwidths=(400,)):
    return fit_and_predict(prepared, method, settings, bandwidths)[0].findings


@pytest.mark.parametrize("repeats", [0, 1, 3])
def test_boosted_trees_predict_as_xgboost_does_for_runs_of_equal_rows(repeats):
    trees = BoostedTrees.train(*sample(300), rounds=30, seed=0, max_depth=4)
    rows = sample(500, seed=1)[0]
    expected = trees.booster.predict(xgboost.DMatrix(rows)).repeat(repeats)
    np.testing.assert_allclose(trees.predict(rows.repeat(repeats, axis=0)), expected)


def test_gain_is_the_share_of_the_splits_gains():
    trees = BoostedTrees.train(*sample(300), rounds=30, seed=0, max_depth=4)
    splits = trees.booster.trees_to_dataframe().query("Feature != 'Leaf'")
    gains = splits.groupby("Feature").Gain.sum()
    np.testing.assert_allclose(trees.gain(), 100 * gains / gains.sum(), rtol=1e-4)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("zones", [2, 9, 400])
@pytest.mark.parametrize("shift", [-20, -3, 0.6, 8])
def test_rules_predict_as_cubist_does_also_far_outside_the_zones(zones, shift):
    from cubist import Cubist

    x, y = sample(zones)
    model = Cubist(n_committees=5).fit(x, y + shift)
    rows = np.concatenate([x, 5 * sample(1500, seed=1)[0] - 2])
    found = cubist.read_rules(model.model_, np.ones(4)).predict(rows)
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-4)


def test_cubist_learns_the_same_from_very_large_and_small_numbers():
    (x, y), (unseen, truth) = sample(300), sample(300, seed=1)
    units = np.float32([2.0**40, 2.0**-30, 1, 1])
    plain = cubist.learn(TASK, x, y).predict(unseen)
    np.testing.assert_allclose(cubist.learn(TASK, x * units, y).predict(unseen * units), plain)
    assert np.sqrt(np.mean((plain - truth) ** 2)) < 0.35


def test_the_out_of_bag_r2_is_scikit_learns():
    x, y = sample(200)
    expected = RandomForestRegressor(100, min_samples_split=6, oob_score=True, random_state=0)
    found = fitting.learn_forest(replace(TASK, settings=Learners()), x, y).oob_r2
    assert found == pytest.approx(expected.fit(x, y).oob_score_, abs=0.02)


class OnColumn:
    def __init__(self, column, rows, target):
        self.column, self.line = [column], LinearRegression().fit(rows[:, [column]], target)

    def predict(self, rows):
        return self.line.predict(rows[:, self.column])


@pytest.mark.parametrize("negative", [True, False])
def test_the_stack_regresses_on_out_of_fold_estimates(negative):
    x, y = sample(60)
    x, split = np.float64(x), PredefinedSplit(np.arange(60) % 3)
    learners = [
        CrossValidated.of(lambda *data, at=at: OnColumn(at, *data), x, y, TASK) for at in range(4)
    ]
    stack, plane = stacked(learners, x, y, negative)

    estimates = np.column_stack(
        [cross_val_predict(LinearRegression(), x[:, [at]], y, cv=split) for at in range(4)]
    )
    second = LinearRegression(positive=not negative).fit(estimates, y)
    np.testing.assert_allclose(plane.slopes, second.coef_)
    assert (plane.slopes.min() < 0) == negative
    whole = np.column_stack([each.whole.predict(x) for each in learners])
    np.testing.assert_allclose(stack.whole.predict(x), second.predict(whole))
    expected = cross_val_predict(second, estimates, y, cv=split)
    np.testing.assert_allclose(stack.out_of_fold(x), expected)
    assert stack.whole.predict(1e6 * x).max() == pytest.approx(y.max() + np.log(10))


def test_errors_and_empty_zones_worked_by_hand():
    found = score("any", np.array([5.0, 8, 1]), np.array([4.0, 10, 0]), 1)
    assert (found.pct_mre, found.rmse) == pytest.approx(((25 + 20) / 2, np.sqrt(2)))
    np.testing.assert_allclose(np.exp(log_density(np.array([0.0, 6, 50]))), [3, 6, 50])


@pytest.mark.parametrize("method", [*FOUR, "rf"])
def test_importance_and_gain_find_the_layer_that_people_follow(town, method):
    findings = findings_of(
        town.prepare(), method, Stepwise(bandwidth=400) if method == "rf" else SMALL
    )
    table = table_of("importance", {method: [tables.with_gain(findings)]}).set_index("covariate")
    assert table.importance["lights"] > 60
    assert table.gain["lights"] > 60
    assert table.gain.sum() == pytest.approx(100, rel=1e-4)


def test_a_stack_lists_the_scores_that_its_learners_have_alone(town):
    prepared = town.prepare()
    findings = {method: [findings_of(prepared, method)] for method in FOUR}
    table = table_of("learners", findings).set_index("learner")
    alone, together = table[table.method != "stack"], table[table.method == "stack"]
    assert list(together.index) == ["dasymetric_rf", "cubist", "xgboost", "stack"]
    assert alone.rmse.to_dict() == together.rmse.drop("stack").to_dict()
    assert together.r2.min() > 0.7
    assert table_of("fits", findings).oob_r2.notna().tolist() == [True, False, False, True]


def test_of_several_bandwidths_one_is_used(town):
    (found,) = findings_of(town.prepare(), "xgboost", bandwidths=(900, 300)).diagnoses
    assert found.settings["bandwidth"] in (900, 300)
    assert sorted(each.covariate for each in found.importances) == ["lights", "noise", "shops"]


def test_the_unit_of_the_counts_does_not_shape_the_forests_map(tmp_path):
    layers = random_town(tmp_path).settings["covariates"]
    shapes = [box(400 * at, 0, 400 * at + 400, 900) for at in range(9)]
    counts = np.array([0, 310, 450, 390, 270, 120, 0, 85, 140])

    def grid(factor):
        prepared = prepare_units(
            tmp_path, shapes, counts=counts * factor, covariates={"lights": layers["lights"]}
        )
        return read_band(prepared.write("dasymetric_rf")[2020][100]) / factor

    np.testing.assert_allclose(grid(2.0**-20), grid(1), rtol=1e-4)


@pytest.mark.parametrize(("counts", "mean"), [([10, 30, 500], 20), ([0, 0, 500], 0)])
def test_without_covariates_the_density_is_that_of_the_habitable_zones(tmp_path, counts, mean):
    shapes = [box(1000 * at, 0, 1000 * at + 1000, 1000) for at in range(3)]
    write_features(tmp_path / "water.gpkg", shapes[-1:])
    prepared = prepare_units(tmp_path, shapes, counts=counts, mask={"path": "water.gpkg"})
    np.testing.assert_allclose(fit_and_predict(prepared, "xgboost")[1], mean, rtol=1e-5)


def test_without_cubist_a_config_that_needs_it_is_refused(town, monkeypatch):
    monkeypatch.setitem(sys.modules, "cubist", None)
    for method, advice in [("cubist", "pip install cubist"), ("stack", "stack without it")]:
        with pytest.raises(ValidationError, match=advice):
            Study.model_validate(town.settings | {"methods": [method]})
    two = town.settings["learners"] | {"stack": ["dasymetric_rf", "xgboost"]}
    grid = read_band(town.prepare(methods=["stack"], learners=two).write("stack")[2020][100])
    assert np.nansum(grid) == pytest.approx(town.streets[2020].people.sum())


@pytest.mark.parametrize("library", ["xgboost", "cubist"])
def test_a_new_version_of_a_learner_refits_only_what_uses_it(monkeypatch, library):
    def digests():
        recipes._code_digest.cache_clear()
        recipes._file_digest.cache_clear()
        modules = {name: METHODS[name].module for name in [*FOUR, "rfrk", "blend"]}
        return {(name, recipes.recipe(Counts(0), {}, [each])) for name, each in modules.items()}

    installed = metadata.distributions
    with monkeypatch.context() as patch:
        patch.setattr(
            metadata, "distributions", lambda name: installed(name=name.replace(library, "numpy"))
        )
        changed = digests()
    assert {name for name, _ in digests() - changed} == {library, "stack"}


def evidence_of(year):
    summaries = summarise(year.partition, year.covariates, [400], [0]).collect()
    return Evidence(year.partition, year.covariates, year.census.known_counts(), summaries, {})


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    """The same streets in 2010 and 2020, and under "mean" their mean counts."""
    town = random_town(tmp_path_factory.mktemp("years"), 3, 40, mask=None, awkward=False)
    people = town.streets[2020].people.to_numpy()
    growth = people * np.random.default_rng(0).integers(0, 3, 40)
    evidence = {}
    for label, times in [(2010, 0), (2020, 2), ("mean", 1)]:
        town.write_counts(2020, people + times * growth)
        evidence[label] = evidence_of(town.prepare().years[2020])
    return evidence


def densities(method, settings, years, labels=(2010, 2020)):
    models = fit(method, Task({label: years[label] for label in labels}, 100, settings)).models
    return [models[label].predict(years[label], 0)["density"] for label in labels]


@pytest.mark.parametrize("method", FOUR)
def test_years_share_the_model_of_their_mean_counts(years, method):
    expected = densities(method, SMALL, years, ["mean"]) * 2
    np.testing.assert_allclose(densities(method, SMALL, years), expected, rtol=1e-4)


def test_years_share_a_regressor_of_the_users(years):
    expected = densities(ESTIMATOR, LinearRegression(), years, ["mean"]) * 2
    np.testing.assert_allclose(densities(ESTIMATOR, LinearRegression(), years), expected, rtol=1e-4)


def test_years_can_be_fitted_apart(years):
    apart = densities("xgboost", SMALL.model_copy(update={"pool_years": False}), years)
    np.testing.assert_array_equal(apart[0], *densities("xgboost", SMALL, years, [2010]))


def test_years_with_other_borders_give_a_row_per_zone_of_the_finer(tmp_path):
    given = {
        year: evidence_of(random_town(tmp_path / str(year), year, streets).prepare().years[2020])
        for year, streets in [(2010, 12), (2020, 40)]
    }
    (found,) = fit("dasymetric_rf", Task(given, 100, SMALL)).findings.diagnoses
    assert found.years == [2010, 2020]
    # Two awkward streets are added, and those in the lake have no density.
    assert found.rows == pytest.approx(41, abs=1)


@pytest.mark.parametrize("method", ["xgboost", "neural", "neural_staged", LinearRegression()])
def test_a_study_has_one_model_for_its_censuses_and_the_years_between(tmp_path, method):
    """The layers do not change, so every year shares out a street's count alike."""
    small = {"sample": 1000}
    town = random_town(tmp_path, years=(2010, 2020), mask=None, neural=small, neural_staged=small)
    census = town.settings["census"] | {"boundaries": "streets_2020.gpkg"}
    streets = town.streets[2020].set_index("street").people
    (streets * np.random.default_rng(0).integers(1, 4, len(streets))).to_csv(tmp_path / "early.csv")
    census["levels"] = census["levels"][1:]
    census["levels"][0]["counts"]["path"][2010] = "early.csv"
    prepared = town.prepare(census=census, years=[2010, 2015, 2020])
    name = prepared.name_of(method)

    (found,) = prepared.get(findings_in(prepared.plan, name))
    assert [each.years for each in found.diagnoses] == [[2010, 2020]]
    unit, shares = prepared.years[2020].partition.pieces(0).unit, []
    for counts in prepared.counts(name).values():
        people = counts[0]["count"]
        shares.append((people / np.bincount(unit, people).clip(1e-9)[unit])[unit > 0])
    np.testing.assert_allclose(shares[1:], [shares[0]] * 2, rtol=1e-4)
