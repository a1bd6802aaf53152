"""Presets of which there is no real sample, on small files in the publishers' codes."""

import numpy as np
import pytest
from builders.geodata import CRS, X, Y, north_up
from builders.layers import build
from open_services import geotiff

from censusgrid.config.catalogue import load_catalogue


def built(folder, source, row, dtype):
    """One value for each column of cells."""
    values = np.tile(np.resize(np.array(row, dtype), 20), (12, 1))
    (folder / "a.tif").write_bytes(geotiff(values, CRS, north_up(X, Y + 1200, 100)))
    kind = load_catalogue({}).products[source].preset["kind"]
    return build(kind, folder / "a.tif", source=source)


@pytest.mark.parametrize(
    ("source", "legend"),
    [
        (
            "globeland30",
            {10: "crop", 20: "forest", 30: "grass", 40: "grass", 50: "wetland", 60: "water"}
            | {70: "bare", 80: "built", 90: "bare", 100: "bare", 255: "water"},
        ),
        (
            "clcd",
            {1: "crop", 2: "forest", 3: "grass", 4: "grass", 5: "water", 6: "bare", 7: "bare"}
            | {8: "built", 9: "wetland"},
        ),
        ("corine", {111: "continuous_urban", 231: "grass", 312: "forest", 523: "water"}),
    ],
)
def test_each_code_falls_in_its_class_and_zero_is_a_gap(tmp_path, source, legend):
    cover = built(tmp_path, source, [*legend, 0], np.uint16)
    for column, name in enumerate(legend.values()):
        assert cover.layers[name][0, column] == pytest.approx(1), name
    np.testing.assert_allclose(sum(cover.layers.values()), 1, rtol=1e-6)
    assert "had no data" in cover.notes[-1]


def test_the_voids_of_aster_are_no_depths(tmp_path):
    terrain = built(tmp_path, "aster", [120, 120, -9999, 120], np.int16)
    np.testing.assert_allclose(terrain.layers["elevation"], 120)
    np.testing.assert_allclose(terrain.layers["slope"], 0, atol=1e-6)
