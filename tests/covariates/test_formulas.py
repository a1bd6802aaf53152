"""Formulas on cells (`formula`) and on pixels (`bands`)."""

import colorsys

import numpy as np
import pytest
from derived_town import SHAPE, Town
from numpy.testing import assert_allclose

from censusgrid.errors import InputError


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


def formula(text, **more):
    return {"kind": "formula", "formula": text, **more}


def test_operators_functions_and_statistics(town):
    a, b = town.random.uniform(-1, 1, (2, *SHAPE)).astype(np.float32)
    expected = {
        "(1 - a) * b": (1 - a) * b,
        "-a ** 2 / 4": -(a * a) / 4,
        "(a > 0) + (b > 0)": np.count_nonzero([a > 0, b > 0], axis=0),
        "0 < a <= 0.5 or not b < 0 and a < 0": ((a > 0) & (a <= 0.5)) | ((b >= 0) & (a < 0)),
        "max(a, b, 0) + min(a, 'b')": np.max([a, b, 0 * a], axis=0) + np.min([a, b], axis=0),
        "where(a > 0, sqrt(a), exp(b))": np.where(a > 0, abs(a) ** 0.5, np.e**b),
        "clip(log(abs(a)), -1, 0)": np.maximum(np.log(abs(a)), -1),
        "(a - study_mean(a)) / study_std(a)": (a - a.mean()) / a.std(),
        "(a - study_min(a)) / study_max(b)": (a - a.min()) / b.max(),
    }
    named = {f"f{index}": text for index, text in enumerate(expected)}
    layers = town.layers(town.given(a=a, b=b) | {"x": formula(named)})
    assert len(layers) == len(expected)
    for name, text in named.items():
        assert_allclose(layers[f"x.{name}"], expected[text], atol=1e-5, err_msg=text)


def test_a_covariate_of_several_layers_splits_the_result(town):
    lights, cover = town.random.uniform(0, 60, SHAPE), town.random.integers(1, 3, SHAPE)
    zones = {"kind": "classes", "path": town.raster("cover", cover), "intermediate": True}
    layers = town.layers(
        town.given(lights=lights)
        | {"zones": zones, "lit": formula("lights * zones"), "one": formula("2 * 'zones.1'")}
    )
    assert list(layers) == ["lit.1", "lit.2", "one"]
    assert_allclose(layers["lit.2"], lights * (cover == 2), atol=1e-4)
    assert_allclose(layers["one"], 2 * (cover == 1), atol=1e-6)


def test_an_undefined_result_is_a_gap_in_its_own_layer_only(town):
    a = np.full(SHAPE, 4.0)
    a[:, 14:18] = 0
    both = {"inverse": "1 / a", "next": "a + 1"}
    layers = town.layers(town.given(a=a) | {"near": formula(both), "set": formula(both, fill=-1)})
    assert_allclose(layers["near.inverse"], 0.25)
    assert_allclose(layers["set.inverse"], np.where(a, 0.25, -1))
    assert_allclose([layers["near.next"], layers["set.next"]], [a + 1, a + 1])
    with pytest.raises(InputError, match="covariate never has no data"):
        town.layers(town.given(a=a) | {"never": formula("log(-a)")})


def test_layers_that_do_not_pair_are_refused(town):
    covariates = town.given(a=np.ones(SHAPE)) | {
        "p": formula({"u": "a", "v": "a"}),
        "q": formula({"u": "a", "w": "a"}),
        "x": formula("p * q"),
    }
    with pytest.raises(InputError, match=r"cannot pair the layers of p \(u, v\) and q \(u, w\)"):
        town.layers(covariates)


def test_nirv_is_multiplied_per_date_before_the_annual_maximum(town):
    ndvi, nir = town.random.integers(0, 9000, (2, 3, *SHAPE)).astype(float)
    ndvi[0, :9] = np.nan
    bands = {
        name: {"path": town.raster(name, values), "scale": 1e-4, "composite": "mean"}
        for name, values in {"ndvi": ndvi, "nir": nir}.items()
    }
    spec = {"kind": "bands", "bands": bands, "formula": "ndvi * nir", "composite": "max"}
    layers = town.layers({"nirv": spec, "of_means": spec | {"composite": None}})
    assert_allclose(layers["nirv"], np.nanmax(ndvi * nir, 0) / 1e8, atol=1e-6)
    assert_allclose(layers["of_means"], np.nanmean(ndvi, 0) * nir.mean(0) / 1e8, atol=1e-6)


def test_lightness_is_taken_per_pixel_before_the_mean(town):
    photo = town.random.integers(0, 256, (3, 60, 80))
    path = town.raster("photo", photo)
    bands = {name: {"path": path, "band": band} for band, name in enumerate("rgb", 1)}
    spec = {"kind": "bands", "bands": bands, "formula": "(max(r, g, b) + min(r, g, b)) / 2"}
    layers = town.layers({"lightness": spec, "colour": {"kind": "bands", "bands": bands}})
    lightness = [colorsys.rgb_to_hls(*pixel / 255)[1] for pixel in photo.reshape(3, -1).T]
    expected = 255 * np.reshape(lightness, (30, 2, 40, 2)).mean(axis=(1, 3))
    assert_allclose(layers["lightness"], expected, atol=1e-3)
    assert_allclose(layers["colour.g"], photo[1].reshape(30, 2, 40, 2).mean(axis=(1, 3)), atol=1e-3)


def test_cnli_is_lit_brightness_over_the_maximum_times_the_lit_share(town):
    pixels = np.zeros((60, 80))
    pixels[:2, :4] = [[10, 30, 80, 80], [0.5, 0, 80, 80]]
    bands = {"radiance": {"path": town.raster("night", pixels)}}
    lit = {"kind": "bands", "bands": bands, "formula": "radiance * (radiance > 1)"}
    cnli = town.layers({"lit": lit, "cnli": formula("lit / study_max(lit)")})["cnli"]
    assert_allclose(cnli[0, :3], [20 / 80 * 2 / 4, 1, 0], atol=1e-6)


def test_a_pixel_without_data_stays_a_gap_through_a_comparison(town):
    pixels = np.full((60, 80), 5.0)
    pixels[::2] = np.nan
    bands = {"a": {"path": town.raster("a", pixels)}}
    assert_allclose(
        town.layers({"x": {"kind": "bands", "bands": bands, "formula": "a > 1"}})["x"], 1
    )


@pytest.mark.parametrize(
    ("shape", "message"), [((2, 30, 40), "a has 3, b has 2"), ((3, 60, 80), "same pixels")]
)
def test_bands_that_do_not_pair_are_refused(town, shape, message):
    bands = {
        "a": {"path": town.raster("a", np.ones((3, *SHAPE)))},
        "b": {"path": town.raster("b", np.ones(shape))},
    }
    with pytest.raises(InputError, match=message):
        town.layers({"x": {"kind": "bands", "bands": bands, "formula": "a*b", "composite": "max"}})
