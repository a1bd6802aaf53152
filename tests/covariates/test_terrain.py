"""Slope and aspect of tilted planes."""

import numpy as np
import pyproj
import pytest
import shapely
from builders.geodata import north_up, write_raster
from builders.layers import build

SECTORS = ["shady", "semi_shady", "sunny", "semi_sunny"]


def plane(folder, latitude, degrees, facing, pixel=25, crs=None, **settings):
    """It falls towards the azimuth `facing`, and reaches well beyond the study."""
    local = f"+proj=laea +lat_0={latitude} +lon_0=20 +datum=WGS84"
    edge = 3000 // pixel
    transform = north_up(-1500, 1500, pixel)
    x, y = transform @ (np.indices((edge, edge))[::-1] + 0.5)
    downhill = x * np.sin(np.radians(facing)) + y * np.cos(np.radians(facing))
    heights = 900 - downhill * np.tan(np.radians(degrees))
    path = write_raster(folder / "dem.tif", heights, transform, local)
    middle = np.round(
        pyproj.Transformer.from_crs(local, crs or local, always_xy=True).transform(0, 0), -2
    )
    area = shapely.box(*(middle - 500), *(middle + 500))
    layers = ["elevation", "slope", "gentle", "aspect"]
    return build("terrain", path, area, crs or local, layers=layers, **settings).layers


@pytest.mark.parametrize("pixel", [10, 25, 100, 250])
def test_slope_is_the_planes_at_any_pixel_size(tmp_path, pixel):
    layers = plane(tmp_path, 45, 12, 70, pixel)
    np.testing.assert_allclose(layers["slope"], 12, rtol=0.02)
    assert layers["elevation"].mean() == pytest.approx(900, abs=0.1)


def test_slope_is_measured_on_the_ground_in_mercator(tmp_path):
    np.testing.assert_allclose(plane(tmp_path, 60, 12, 70, crs="EPSG:3395")["slope"], 12, rtol=0.02)


@pytest.mark.parametrize(
    ("latitude", "facing", "sector"),
    [
        (45, 320, "shady"),
        (45, 50, "semi_shady"),
        (45, 220, "sunny"),
        (45, 310, "semi_sunny"),
        (-30, 40, "sunny"),
        (-30, 130, "semi_shady"),
        (-30, 140, "shady"),
        (-30, 230, "semi_sunny"),
    ],
)
def test_aspect_in_both_hemispheres(tmp_path, latitude, facing, sector):
    layers = plane(tmp_path, latitude, 12, facing)
    assert [layers[name].mean() for name in SECTORS] == [name == sector for name in SECTORS]


def test_flat_ground_is_gentle_and_faces_nowhere(tmp_path):
    layers = plane(tmp_path, 45, 0, 0)
    assert layers["gentle"].all()
    assert not any(layers[name].any() for name in SECTORS)


@pytest.mark.parametrize(("limit", "share"), [(7, 0), (9, 1)])
def test_gentle_is_up_to_the_given_slope(tmp_path, limit, share):
    assert (plane(tmp_path, 45, 8, 0, gentle_slope=limit)["gentle"] == share).all()
