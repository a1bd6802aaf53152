"""Allocation by a stated weight, worked by hand, and the configs that it refuses."""

import numpy as np
import pytest
from builders.fits import fit_and_predict
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import write_config
from builders.studies import prepare_settings, settings_of_units

from censusgrid.config.loading import load_study
from censusgrid.errors import InputError


@pytest.fixture
def settings(tmp_path):
    """Two units of three cells each. Land cover has two pixels along a cell."""
    lights = np.array([[1, 3, -2, 0, 0, 0]], np.float32)
    cover = np.tile(np.array([1, 1, 1, 2, 3, 3, 2, 2, 2, 2, 1, 1], np.uint8), (2, 1))
    write_raster(tmp_path / "lights.tif", lights, north_up(X, Y + 100, 100))
    write_raster(tmp_path / "cover.tif", cover, north_up(X, Y + 100, 50))
    codes = {"kind": "classes", "path": "cover.tif"}
    covariates = {
        "lights": {"kind": "raster", "path": "lights.tif"},
        "cover": codes | {"classes": {"urban": [1], "farmland": [2], "forest": [3], "ice": [4]}},
        "codes": codes,
        "unseen": codes | {"intermediate": True},
    }
    return settings_of_units(
        tmp_path,
        [box(0, 0, 300, 100), box(300, 0, 600, 100)],
        counts=[140, 66],
        covariates=covariates,
        methods=["weighted"],
        grid={"crs": CRS, "resolutions": [100]},
    )


@pytest.mark.parametrize(
    ("weighted", "expected"),
    [
        ({"by": "lights"}, [35, 105, 0, 22, 22, 22]),
        ({"by": "cover.farmland"}, [0, 140, 0, 33, 33, 0]),
        ({"by": "cover", "classes": {"urban": 9, "farmland": 1}}, [90, 50, 0, 6, 6, 54]),
        ({"by": "codes", "classes": {1: 9, 2: 1}}, [90, 50, 0, 6, 6, 54]),
    ],
)
def test_worked_by_hand(tmp_path, settings, weighted, expected):
    paths = prepare_settings(tmp_path, settings | {"weighted": weighted}).write("weighted")
    np.testing.assert_allclose(read_band(paths[2020][100]), [expected], atol=1e-4)


def test_a_negative_weight_is_0_also_in_residuals_and_uncorrected_rasters(tmp_path, settings):
    prepared = prepare_settings(tmp_path, settings | {"weighted": {"by": "lights"}})
    _, density = fit_and_predict(prepared, "weighted")
    assert density.tolist() == [1, 3, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("weighted", "message"),
    [
        (None, r"needs a weight(.|\n)*weighted: \{by: lights\}"),
        ({"by": "ligths"}, "did you mean 'lights'"),
        ({"by": "cover.urbn"}, "did you mean 'cover.urban'"),
        ({"by": "cover", "classes": {"farm land": 1}}, "did you mean 'farmland'"),
        ({"by": "cover"}, "Name one, as in `cover.farmland`"),
        ({"by": "lights", "classes": {"urban": 1}}, "has no classes"),
        ({"by": "cover", "classes": {"urban": 0}}, "a weight above 0"),
        ({"by": "cover", "classes": {"urban": -1}}, "weighted.classes.urban"),
        ({"by": "unseen"}, "is `intermediate`"),
    ],
)
def test_the_config_is_refused(tmp_path, settings, weighted, message):
    with pytest.raises(InputError, match=message):
        load_study(write_config(tmp_path, settings | {"weighted": weighted}))


@pytest.mark.parametrize(
    ("weighted", "message"),
    [
        ({"by": "codes", "classes": {7: 1}}, "no class '7'; there are 1, 2, 3"),
        ({"by": "cover.ice"}, "gives no cell a weight"),
    ],
)
def test_what_only_the_data_tell_is_refused_at_the_fit(tmp_path, settings, weighted, message):
    prepared = prepare_settings(tmp_path, settings | {"weighted": weighted})
    with pytest.raises(InputError, match=message):
        prepared.counts("weighted")
