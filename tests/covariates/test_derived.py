"""Covariates made from other covariates, against scipy, scikit-learn and cases worked by hand."""

import numpy as np
import pyproj
import pytest
import shapely
from derived_town import BOTTOM, CRS, LEFT, SHAPE, Town
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from censusgrid.covariates.arithmetic import percentile
from censusgrid.covariates.derived import fractions
from censusgrid.errors import InputError

SPECTRA = {
    "vegetation": [0.03, 0.06, 0.04, 0.50, 0.20],
    "bright": [0.30, 0.33, 0.36, 0.40, 0.45],
    "dark": [0.06, 0.05, 0.05, 0.06, 0.04],
    "soil": [0.08, 0.12, 0.20, 0.26, 0.40],
}


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


def mean_within(values, kernel):
    def summed(array):
        return ndimage.convolve(array.astype(float), kernel, mode="constant")

    return summed(values) / summed(np.ones(SHAPE))


def test_smoothing_keeps_signs_and_weighs_only_the_study_area(town):
    a = town.random.normal(size=SHAPE)
    smooth = {"kind": "smooth", "of": "a", "bandwidth": 350}
    squared = np.sum((100 * np.mgrid[-3:4, -3:4]) ** 2, axis=0) / 350**2
    expected = mean_within(a, np.where(squared < 1, (1 - squared) ** 2, 0))
    assert_allclose(town.layers(town.given(a=a) | {"x": smooth})["x"], expected, atol=1e-6)


def test_only_the_brightest_two_percent_take_their_five_by_five_mean(town):
    a = town.random.gamma(1, 20, SHAPE).astype(np.float32)
    smooth = {"kind": "smooth", "of": "a", "kernel": "square", "bandwidth": 200, "top_percent": 2}
    brightest = a >= np.sort(a, axis=None)[-24]
    expected = np.where(brightest, mean_within(a, np.ones((5, 5))), a)
    assert_allclose(town.layers(town.given(a=a) | {"x": smooth})["x"], expected, rtol=1e-5)


def test_percentiles_are_exact_with_ties_and_negative_values(town):
    a = np.r_[town.random.normal(size=600), 1 + town.random.random(400) / 1e3, np.zeros(200)]
    spec = {"kind": "raster", "path": town.raster("a", town.random.permutation(a).reshape(SHAPE))}
    year = town.prepare({"a": spec}).years[2020]
    ordered = np.sort(year.covariates.read(year.partition.grid.extent(), ["a"]), axis=None)
    for percent in (0, 10, 33, 70, 98):
        assert (
            percentile(year.covariates, year.partition.grid, "a", percent) == ordered[12 * percent]
        )


def test_cross_scale_density_is_the_mean_of_block_means_at_every_offset(town):
    xy = town.random.uniform(1000, 2000, (50, 2))
    points = {"kind": "density", "path": town.vector("points", shapely.points(xy))}
    smooth = {"kind": "smooth", "of": "points", "kernel": "cross_scale", "bandwidth": 400}
    layers = town.layers({"points": points, "x": smooth})
    expected = np.zeros(SHAPE)
    for edge in (1, 2, 4):
        for down, across in np.ndindex(edge, edge):
            rows, columns = np.indices(SHAPE)
            block = (rows + down) // edge * 100 + (columns + across) // edge
            expected += ndimage.mean(layers["points"], block, block) / edge**2 / 3
    assert_allclose(layers["x"], expected, atol=1e-4)
    assert layers["x"].sum() / 100 == pytest.approx(50)


@pytest.mark.parametrize("standardise", [False, True])
def test_the_principal_component_is_that_of_scikit_learn(town, standardise):
    common = town.random.gamma(2, 1, SHAPE)
    given = {f"a{size}": size * common + town.random.gamma(2, 2, SHAPE) for size in (1, 3, 9)}
    spec = {"kind": "principal_component", "of": list(given), "standardise": standardise}
    scores = town.layers(town.given(**given) | {"x": spec})["x"].ravel()
    rows = np.column_stack([layer.ravel() for layer in given.values()])
    expected = PCA(1).fit_transform(scale(rows) if standardise else rows)[:, 0]
    assert_allclose(scores - scores.mean(), expected, atol=1e-4)
    assert scores.min() > 0


def test_raw_tallies_must_be_smoothed_first(town):
    points = {"kind": "density", "path": town.vector("points", [shapely.Point(500, 500)])}
    with pytest.raises(InputError, match="Give it a `bandwidth`"):
        town.layers({"points": points, "x": {"kind": "principal_component", "of": "points"}})


def mixed_scene(town):
    shares = town.random.dirichlet(np.full(4, 0.4), SHAPE)
    shares[29, 0] = [1, 0, 0, 0]
    image = shares @ np.array(list(SPECTRA.values()))
    return shares, town.given(**{f"b{band}": image[..., band] for band in range(5)})


def test_unmixing_recovers_a_known_mixture(town):
    shares, bands = mixed_scene(town)
    meadow = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(
        LEFT + 80, BOTTOM + 20
    )
    endmembers = SPECTRA | {"vegetation": {"places": [meadow]}}
    layers = town.layers(
        bands | {"x": {"kind": "unmix", "of": list(bands), "endmembers": endmembers}}
    )
    assert_allclose(np.stack([layers[f"x.{name}"] for name in SPECTRA], -1), shares, atol=1e-5)


def test_spectra_outside_every_mixture_get_the_fractions_of_a_constrained_solver():
    spectra, members = (
        np.random.default_rng(0).uniform(0, 0.5, (200, 5)),
        np.array([*SPECTRA.values()]),
    )
    system = np.vstack([members.T, np.full(4, 1e4)])
    expected = [optimize.nnls(system, [*spectrum, 1e4])[0] for spectrum in spectra]
    assert_allclose(fractions(spectra, members), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("soil", "message"),
    [
        ([0.1, 0.2], "soil needs one value for each of b0, b1"),
        (SPECTRA["dark"], "cannot tell"),
        ({"places": [[50, 5]]}, "outside the study area"),
    ],
)
def test_unusable_endmembers_are_refused(town, soil, message):
    bands = mixed_scene(town)[1]
    spec = {"kind": "unmix", "of": list(bands), "endmembers": SPECTRA | {"soil": soil}}
    with pytest.raises(InputError, match=message):
        town.layers(bands | {"x": spec})


def test_functional_zones_worked_by_hand(town):
    # Each category is spread over 10 of 40 columns, so it stands at 2.3 of its own deviations,
    # but for the scenic one over 20, which stands at 2 however large its values are.
    homes, shops, scenic, sealed = np.zeros((4, *SHAPE))
    homes[:, :10], shops[:, 10:20], scenic[:, 5:25] = 1, 50, 1000
    sealed[:15] = 0.9
    given = town.given(homes=homes, shops=shops, scenic=scenic, sealed=sealed)
    spec = {"kind": "functional_zones", "of": ["homes", "shops", "scenic"], "built": "sealed"}
    spec["unbuilt"] = "scenic"
    layers = town.layers(given | {"x": spec, "strict": spec | {"threshold": 2.1}})
    expected = np.full(SHAPE, "other", object)
    expected[:, 5:25], expected[:15, :10], expected[:15, 10:20] = "scenic", "homes", "shops"
    for zone in ("homes", "shops", "scenic", "other"):
        assert_array_equal(layers[f"x.{zone}"], expected == zone)
    assert_array_equal(layers["strict.other"], np.isin(expected, ["other", "scenic"]))
    with pytest.raises(InputError, match="no category parks"):
        town.layers(given | {"x": spec | {"unbuilt": "parks"}})
