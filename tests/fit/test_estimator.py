"""Any scikit-learn regressor as a method."""

import pickle

import numpy as np
import pandas as pd
import pytest
from builders.towns import random_town
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor, RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from censusgrid.config.methods import METHODS, method_for
from censusgrid.errors import InputError
from censusgrid.methods.learners.estimator import learn
from censusgrid.methods.stepwise.model import summarise
from censusgrid.methods.task import Evidence, Task, fit, predict

ZONES = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["roofs", "noise"])
TARGET = 3 * ZONES.roofs.to_numpy()


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    town = random_town(tmp_path_factory.mktemp("town"), 3, 80, mask=None, awkward=False)
    year = town.prepare().years[2020]
    summaries = summarise(year.partition, year.covariates, [400], [0]).collect()
    return Evidence(year.partition, year.covariates, year.census.known_counts(), summaries, {})


def mapped(evidence, estimator):
    method = method_for(estimator)
    result = fit(method, Task({2020: evidence}, 100, estimator))
    density = predict(method, result.models[2020], evidence, 100, [0]).collect()[0]["density"]
    return density, result.findings.of_year(2020)


def true_density(evidence):
    """The town has as many people per hectare as it has lights."""
    pieces = evidence.partition.pieces(0)
    return 100 * evidence.covariates.read(pieces.frame, ["lights"]).ravel()[pieces.cell]


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        KNeighborsRegressor(),
        RandomForestRegressor(20),
        PLSRegression(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_regressor_finds_the_towns_density_and_is_left_as_it_was(evidence, estimator):
    before, truth = pickle.dumps(estimator), true_density(evidence)
    density, diagnosis = mapped(evidence, estimator)
    assert abs(density - truth).mean() < 0.7 * abs(truth.mean() - truth).mean()
    assert max(diagnosis.importances, key=lambda each: each.percent).covariate == "lights"
    assert pickle.dumps(estimator) == before


def test_a_pipeline_gets_the_layers_by_name_and_in_their_own_units():
    logarithm = make_column_transformer((FunctionTransformer(np.log), ["roofs"]))
    model = learn(make_pipeline(logarithm, LinearRegression()), ZONES, np.log(TARGET), seed=0)
    assert model.predict(np.array([[0.5, 0.1]])) == pytest.approx(np.log(1.5))


def test_the_units_of_a_layer_do_not_sway_a_plain_regressor():
    def estimates(zones):
        return learn(KNeighborsRegressor(), zones, TARGET, seed=0).predict(zones.to_numpy())

    np.testing.assert_allclose(estimates(ZONES * [1e-3, 1e6] + 7), estimates(ZONES))


@pytest.mark.parametrize(("own_seed", "follows"), [(None, True), (7, False)])
def test_the_seed_reaches_a_nested_regressor_that_has_none(own_seed, follows):
    estimator = make_pipeline(RandomForestRegressor(3, random_state=own_seed))
    models = [learn(estimator, ZONES, TARGET, seed) for seed in (0, 0, 1)]
    first, again, other = (model.predict(ZONES.to_numpy()) for model in models)
    assert (first == again).all()
    assert (first != other).any() == follows


def test_a_hot_pixel_counts_as_the_brightest_zone():
    model = learn(LinearRegression(), ZONES, TARGET, seed=0)
    found = model.predict(np.array([[1e30, 0.5], [-np.inf, 0.5]]))
    assert found == pytest.approx([TARGET.max(), TARGET.min()])


def test_layers_that_agree_in_zones_and_differ_in_a_cell_give_no_overflow():
    twins = ZONES.assign(noise=ZONES.roofs + 1e-4 * ZONES.noise)
    target = ZONES.noise.to_numpy()
    found = learn(LinearRegression(), twins, target, seed=0).predict(np.array([[0.0, 1]]))
    assert np.exp(found) == pytest.approx(10 * np.exp(target.max()))


def test_a_missing_value_counts_as_the_layers_mean():
    zones = ZONES.assign(noise=np.nan, gappy=ZONES.noise.where(ZONES.noise > 0.3))
    found = learn(LinearRegression(), zones, TARGET, seed=0).predict(np.full((1, 3), np.nan))
    assert found == pytest.approx(TARGET.mean())


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
def test_a_regressor_without_an_answer_gives_the_mean():
    model = learn(RadiusNeighborsRegressor(1e-9), ZONES, TARGET, seed=0)
    assert model.predict(np.array([[0.5, 0.5]])) == pytest.approx(TARGET.mean())


def test_a_regressor_that_cannot_learn_from_the_zones_is_named(evidence):
    with pytest.raises(InputError, match=r"KNeighborsRegressor .* 80 zones .*n_neighbors"):
        mapped(evidence, KNeighborsRegressor(500))


def test_a_name_gives_its_method():
    assert method_for("rfrk") is METHODS["rfrk"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("rfkr", "no method 'rfkr'.*blend, rfrk.*areal"),
        (Ridge, r"is a class.*`Ridge\(\)`"),
        (LogisticRegression(), "is a classifier"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "is a classifier"),
        (KMeans(), "is a clusterer"),
        (StandardScaler(), "StandardScaler is not a scikit-learn regressor"),
        (["blend"], "list is not"),
        (None, "NoneType is not"),
    ],
)
def test_what_is_no_method_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        method_for(given)
