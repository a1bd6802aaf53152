"""Distances, buildings and merged sources."""

import numpy as np
import pytest
import shapely
from derived_town import SHAPE, Town, centres, read_all
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from censusgrid.errors import InputError


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


def test_distances_to_points_lines_and_polygons(town):
    x, y = centres()
    stops = np.r_[town.random.uniform(0, 1500, (5, 2)), [[4300, 2900]]]
    rails = [
        shapely.LineString([(-9000, -9000), (9000, 9000)]),
        shapely.LineString([(0, 10), (4000, 10)]),
    ]
    rail_file = town.vector("rails", rails, use=["main", "tram"])
    layers = town.layers(
        {
            "stop": {
                "kind": "distance",
                "path": town.vector("stops", shapely.points(stops)),
                "limit": 900,
            },
            "rail": {"kind": "distance", "path": rail_file, "field": "use"},
            "sea": {
                "kind": "distance",
                "path": town.vector("sea", [shapely.box(-9e4, -9e4, 1230, 9e4)]),
                "limit": 2000,
            },
        }
    )
    nearest = cdist(np.c_[x.ravel(), y.ravel()], stops).min(axis=1).reshape(SHAPE)
    assert_allclose(layers["stop"], nearest.clip(max=900), atol=1e-3)
    assert_allclose(layers["rail.main"], abs(x - y) / 2**0.5, atol=1e-3)
    assert_allclose(layers["rail.tram"], y - 10, atol=1e-3)
    assert_allclose(layers["sea"], (x - 1230).clip(0, 2000), atol=1e-3)


def test_buildings_worked_by_hand(town):
    footprints = [
        shapely.box(10, 2910, 30, 2920),
        shapely.box(40, 2910, 60, 2940),
        shapely.box(1590, 2910, 1630, 2920),  # Across the edge of two windows.
        shapely.box(210, 2910, 220, 2920),
    ]
    path = town.vector(
        "houses", footprints, top=["12 m", None, "7,5", "-1"], levels=[9, 2, 1, None]
    )
    spec = {"kind": "buildings", "path": path, "height": "top", "floors": "levels"}
    layers = town.layers({"x": spec, "low": spec | {"default_height": 2, "layers": "volume"}})
    expected = {
        "x.count": [2, 1, 0, 1],
        "x.area": [800, 100, 100, 300],
        "x.height": [7.5, 7.5, 7.5, 7.5],
        "x.volume": [200 * 12 + 600 * 6, 750, 750, 2250],
        "low.volume": [6000, 200, 750, 2250],
    }
    assert set(layers) == set(expected)
    for name, values in expected.items():
        whole = np.zeros(SHAPE)
        whole[0, [0, 2, 15, 16]] = values
        assert_allclose(layers[name], whole, atol=0.01, err_msg=name)


def test_buildings_keep_their_number_area_and_volume(town):
    shapes = shapely.buffer(
        shapely.points(town.random.uniform(200, 2800, (300, 2))), 30, quad_segs=2
    )
    heights = town.random.integers(3, 40, 300)
    path = town.vector("houses", shapes, top=heights, use=["house"] * 300)
    layers = town.layers({"x": {"kind": "buildings", "path": path, "height": "top"}})
    sums = [layers[f"x.{name}"].sum() for name in ("count", "area", "volume")]
    assert_allclose(
        sums, [300, shapely.area(shapes).sum(), shapely.area(shapes) @ heights], rtol=1e-5
    )
    with pytest.raises(InputError, match="no positive number in use"):
        town.layers({"x": {"kind": "buildings", "path": path, "height": "use"}})


def test_footprints_are_measured_on_the_ground_whatever_the_map(town):
    spec = {"kind": "buildings", "path": town.vector("hall", [shapely.box(500, 500, 800, 600)])}
    year = town.prepare({"x": spec}, grid={"crs": "EPSG:3857", "resolutions": 200}).years[2020]
    area = read_all(year.covariates, year.partition.grid)["x.area"]
    assert np.nansum(area) == pytest.approx(30_000, rel=0.005)


def test_a_road_in_two_sources_counts_once_and_a_crossing_road_in_full(town):
    road = shapely.LineString([(100, 1390), (3900, 1390)])
    redrawn = shapely.LineString([(3900, 1405), (2000, 1402), (100, 1408)])
    crossing = shapely.LineString([(1650, 500), (1650, 2500)])
    beside = shapely.LineString([(100, 1450), (1100, 1450)])
    onward = shapely.LineString([(3900, 1390), (4000, 1390)])
    spec = {"kind": "density", "path": town.vector("official", [road])}
    layers = town.layers(
        {
            "merged": spec
            | {"merge": [{"path": town.vector("osm", [redrawn, crossing, beside, onward])}]},
            "true": {
                "kind": "density",
                "path": town.vector("true", [road, crossing, beside, onward]),
            },
        }
    )
    assert_allclose(layers["merged"], layers["true"], atol=1e-4)
    assert layers["merged"].sum() / 100 == pytest.approx(3.8 + 2 + 1 + 0.1)


def test_points_are_matched_one_to_one_within_their_class(town):
    first = town.vector("first", shapely.points([(1595, 550), (550, 550)]), use=["shop", "school"])
    # Over a window's edge: the same shop and its neighbour. Then a shop beside the school.
    second = town.vector(
        "second", shapely.points([(1602, 550), (1610, 550), (552, 550)]), code=[7, 7, 7]
    )
    merge = [{"path": {2020: second}, "field": "code", "classes": {"shop": [7]}}] * 2
    spec = {"kind": "density", "path": first, "field": "use"}
    layers = town.layers({"x": spec | {"merge": merge}})
    assert_allclose(layers["x.shop"][24, [5, 15, 16]], 100)
    assert_allclose([layers["x.shop"].sum(), layers["x.school"].sum()], [300, 100])
    with pytest.raises(InputError, match="some have none"):
        town.layers({"x": spec | {"merge": [{"path": second}]}})
