"""Markers that a file does not declare, and integers whose sums do not fit their type."""

import re

import numpy as np
import pytest
from builders.geodata import X, Y, box, north_up, write_raster
from builders.layers import build
from builders.studies import prepare_units

from censusgrid.errors import InputError

PIXELS = north_up(X, Y + 1200, 50)


def marked(folder, dtype, marker, declared=None, bands=1):
    values = np.full((bands, 24, 40), 7, dtype)
    values[:, :2, :2] = marker
    return write_raster(folder / "a.tif", values, PIXELS, nodata=declared)


@pytest.mark.parametrize(
    ("dtype", "marker"),
    [("u2", 65535), ("i2", -9999), ("i2", 32767), ("u4", 2**32 - 1), ("f8", -3.4e38), ("f4", 1e20)],
)
def test_a_sure_marker_is_a_gap(tmp_path, dtype, marker):
    built = build("raster", marked(tmp_path, dtype, marker))
    np.testing.assert_allclose(built.values, 7)
    assert "had no data" in built.notes[-1]


@pytest.mark.parametrize(
    ("dtype", "marker", "declared"),
    [
        ("u1", 255, None),
        ("i1", -128, None),
        ("i4", 65535, None),
        ("f4", 65535, np.nan),
        ("f4", 2**32 - 1, None),
        ("f4", -999.9, None),
        ("i2", -999, None),
    ],
)
def test_a_doubtful_marker_is_refused_and_both_remedies_work(tmp_path, dtype, marker, declared):
    path = marked(tmp_path, dtype, marker, declared)
    with pytest.raises(InputError, match=rf"a\.tif holds {marker} .*`nodata: {marker}`") as refusal:
        build("raster", path)
    np.testing.assert_allclose(build("raster", path, nodata=marker).values, 7)
    valid = re.search(r"valid: \[(.+), (.+)\]", str(refusal.value)).groups()
    assert build("raster", path, valid=valid).values[0, 0] == pytest.approx(marker)


@pytest.mark.parametrize("kind", ["count", "classes", "terrain"])
def test_no_kind_takes_an_undeclared_255_for_data(tmp_path, kind):
    with pytest.raises(InputError, match="`nodata: 255`"):
        build(kind, marked(tmp_path, "u1", 255))


def test_255_is_data_in_a_photograph_or_beside_another_marker(tmp_path):
    assert build("raster", marked(tmp_path, "u1", 255, bands=3), band=2).values[0, 0] == 255
    assert build("raster", marked(tmp_path, "u1", 255, declared=0)).values[0, 0] == 255


@pytest.mark.parametrize(("dtype", "code"), [("u1", 255), ("u2", 65535)])
def test_a_listed_class_is_data(tmp_path, dtype, code):
    sea = build("classes", marked(tmp_path, dtype, code), classes={"sea": [code]}).values
    assert sea[0, 0] == sea.sum() == 1


def test_a_mask_does_not_take_an_undeclared_255_for_water(tmp_path):
    write_raster(tmp_path / "a.tif", np.uint8([[0, 1, 255]]), north_up(X, Y + 100, 100))

    def habitable(**settings):
        prepared = prepare_units(tmp_path, [box(0, 0, 300, 100)], mask={"path": "a.tif"} | settings)
        return prepared.years[2020].partition.pieces(0).habitable * 100

    with pytest.raises(InputError, match="`nodata: 255`"):
        habitable()
    np.testing.assert_allclose(habitable(nodata=255), [1, 0, 1], atol=1e-6)
    np.testing.assert_allclose(habitable(values=[1]), [1, 0, 1], atol=1e-6)
    np.testing.assert_allclose(habitable(values=[255]), [1, 1, 0], atol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4"])
def test_sums_of_pixels_and_dates_do_not_overflow(tmp_path, dtype):
    large = int(np.iinfo(dtype).max) - 1
    path = write_raster(tmp_path / "a.tif", np.full((2, 24, 40), large, dtype), PIXELS)
    np.testing.assert_allclose(build("count", path, composite="sum").values, 8.0 * large, rtol=1e-6)


def test_zero_stays_a_value_beside_a_gap(tmp_path):
    values = np.zeros((24, 40), np.uint8)
    values[:2, :2] = 9
    built = build("count", write_raster(tmp_path / "a.tif", values, PIXELS, nodata=9), fill=5)
    assert built.values[0, 0] == built.values.sum() == 5
