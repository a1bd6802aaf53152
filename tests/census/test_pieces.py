"""Units, masks and the grid, against shapely's overlays and pyproj's geodesics."""

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from builders.geodata import (
    CRS,
    X,
    Y,
    box,
    cell_boxes,
    north_up,
    overlap_areas,
    placed,
    write_features,
    write_raster,
)
from builders.studies import piece_table, prepare_settings, prepare_units, settings_of_units
from builders.towns import random_town

from censusgrid.census.polygons import Polygons
from censusgrid.errors import InputError


def ground_km2(shape, crs):
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform
    outline = shapely.segmentize(shape, shape.length / 2000)
    outline = shapely.transform(outline, to_degrees, interleaved=False)
    return abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(outline)[0]) / 1e6


def land_of(prepared):
    return prepared.years[2020].partition


@pytest.mark.parametrize("window_cells", [None, 10])
def test_pieces_have_the_areas_of_exact_overlays(tmp_path, window_cells):
    town = random_town(tmp_path, covariates={})
    year = town.prepare(window_cells=window_cells).years[2020]
    extent, pieces = year.partition.grid.extent(), piece_table(year)
    cells = cell_boxes(rasterio.Affine(*extent.affine), extent.shape)[pieces.row, pieces.column]
    streets = town.streets[2020].set_index("street").geometry
    shapes = streets[pieces.unit].to_numpy()

    np.testing.assert_allclose(pieces.area * 1e6, overlap_areas(cells, shapes), atol=0.01)
    dry = shapely.difference(shapes, town.water)
    np.testing.assert_allclose(pieces.habitable * 1e6, overlap_areas(cells, dry), atol=0.01)
    np.testing.assert_allclose(year.partition.unit_area * 1e6, streets.area, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "open_shares"),
    [({}, [0.5, 0, 1, 1]), ({"values": [2]}, [1, 0.5, 1, 1]), ({"nodata": 1}, [1, 0.5, 1, 1])],
)
def test_a_raster_masks_its_values_and_never_where_it_has_no_data(tmp_path, options, open_shares):
    values = np.tile(np.uint8([0, 1, 2, 1, 255, 255]), (2, 1))
    if "nodata" in options:
        values[values == 255] = 0
    write_raster(tmp_path / "water.tif", values, north_up(X, Y + 100, 50), nodata=255)
    prepared = prepare_units(tmp_path, [box(0, 0, 400, 100)], mask={"path": "water.tif", **options})
    np.testing.assert_allclose(land_of(prepared).pieces(0).habitable * 100, open_shares, atol=1e-6)


def test_a_mask_takes_chosen_polygons_and_counts_their_overlap_once(tmp_path):
    shapes = [box(0, 0, 60, 100), box(40, 0, 80, 100), box(80, 0, 200, 100)]
    write_features(tmp_path / "use.gpkg", shapes, {"use": ["lake", "river", "park"]})
    mask = {"path": "use.gpkg", "where": {"use": ["lake", "river"]}}
    prepared = prepare_units(tmp_path, [box(0, 0, 200, 100)], mask=mask)
    np.testing.assert_allclose(land_of(prepared).pieces(0).habitable * 100, [0.2, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("crs", "left", "bottom"),
    [
        ("EPSG:32632", 170_000, 5_000_000),
        ("EPSG:32733", 500_000, 8_000_000),
        ("EPSG:3395", 1_000_000, 8_400_000),
        ("EPSG:3857", 1_000_000, 8_400_000),
        ("EPSG:3857", 1_000_000, 0),
        ("ESRI:54009", 9_000_000, 3_000_000),
        ("EPSG:3031", -15_000, -40_000),
    ],
)
def test_areas_are_those_on_the_ground(tmp_path, crs, left, bottom):
    shapes = [shapely.box(left, y, left + 30_000, y + 90_000) for y in (bottom, bottom + 90_000)]
    prepared = prepare_units(tmp_path, shapes, crs=crs, grid={"crs": crs, "resolutions": [2000]})
    expected = [ground_km2(shape, crs) for shape in shapes]
    np.testing.assert_allclose(land_of(prepared).unit_area, expected, rtol=2e-5)


@pytest.mark.parametrize(
    ("shapes", "longitude"),
    [
        ([shapely.box(6.8, 50.8, 7.2, 51.0)], 7),
        ([shapely.box(179.6, -17, 180, -16.8), shapely.box(-180, -17, -179.8, -16.8)], 179.9),
        ([shapely.box(179.8, 65, 180, 65.2) | shapely.box(-180, 65, -179.8, 65.2)], 180),
        ([shapely.box(179.8, -17, 180.4, -16.8)], -179.9),
    ],
)
def test_the_default_crs_is_equal_area_around_the_study(tmp_path, shapes, longitude):
    partition = land_of(
        prepare_units(tmp_path, shapes, crs="EPSG:4326", grid={"resolutions": [1000]})
    )
    centre = pyproj.Proj(partition.grid.crs)(0, 0, inverse=True)[0]
    assert (centre - longitude + 180) % 360 - 180 == pytest.approx(0, abs=0.06)
    assert max(partition.grid.width, partition.grid.height) < 70_000
    parts = [shapely.get_parts(shape) for shape in shapes]
    expected = [sum(ground_km2(part, 4326) for part in each) for each in parts]
    np.testing.assert_allclose(partition.unit_area, expected, rtol=1e-4)


def test_the_grid_ends_on_multiples_of_the_coarsest_size(tmp_path):
    grid = land_of(prepare_units(tmp_path, [box(130, -10, 400, 201)])).grid
    assert grid.extent().bounds == (X, Y - 200, X + 400, Y + 400)


@pytest.mark.parametrize("order", [1, -1])
def test_a_sliver_goes_to_the_smaller_unit(tmp_path, order):
    shapes = [box(0, 0, 1010, 1000), box(1000, 0, 1500, 1000)]
    areas = land_of(prepare_units(tmp_path, shapes[::order])).unit_area
    np.testing.assert_allclose(areas[::order], [1, 0.5])


def test_rows_with_one_id_are_one_unit_even_if_they_overlap(tmp_path):
    shapes = [box(0, 0, 600, 1000), box(400, 0, 1000, 1000), box(2000, 0, 3000, 1000)]
    prepared = prepare_units(tmp_path, shapes, ids=["a", "a", "a"])
    np.testing.assert_allclose(land_of(prepared).unit_area, [2])


def test_a_bow_tie_keeps_both_wings(tmp_path):
    bow_tie = placed(shapely.Polygon([(0, 0), (1000, 1000), (1000, 0), (0, 1000)]))
    np.testing.assert_allclose(land_of(prepare_units(tmp_path, [bow_tie])).unit_area, [0.5])


def test_a_unit_of_a_square_centimetre_keeps_its_people(tmp_path):
    speck = box(1050, 50, 1050.01, 50.01)
    prepared = prepare_units(tmp_path, [box(0, 0, 1000, 1000), speck], counts=[5, 7])
    pieces = piece_table(prepared.years[2020], prepared.counts("areal")[2020])
    assert pieces.groupby("unit").people.sum().tolist() == pytest.approx([5, 7])


@pytest.mark.parametrize(
    ("shapes", "settings", "complaint"),
    [
        ([box(0, 0, 1030, 1000), box(1000, 0, 1500, 1000)], {}, r"overlap.*u0 and u1 \(6%\)"),
        ([box(0, 0, 900, 900), box(100, 100, 110, 110)], {}, r"overlap.*\(100%\)"),
        ([box(0, 0, 900, 900), None], {}, "units u1 have no polygon"),
        ([box(0, 0, 900, 900), shapely.Point(X, Y)], {}, "units u1 have no polygon"),
        ([box(0, 0, 900, 900), box(900, 0, 999, 900)], {"ids": ["a", " "]}, "empty in rows 2"),
        ([box(0, 0, 2, 1)], {}, "If their coordinates are degrees"),
        ([shapely.box(73, 18, 135, 53)], {}, "If their coordinates are degrees"),
        ([shapely.box(32.3e6, 5.6e6, 32.4e6, 5.7e6)], {"crs": "EPSG:25832"}, "Check its CRS"),
        ([box(0, 0, 900, 900)], {"crs": "EPSG:4326", "grid": {}}, "claims longitude and latitude"),
        ([box(0, 0, 900, 900)], {"grid": {"crs": "EPSG:4326"}}, "not in metres"),
        ([box(0, 0, 900, 900)], {"grid": {"crs": "EPSG:2263"}}, "not in metres"),
        ([box(0, 0, 900, 900)], {"grid": {"crs": "Lambert?"}}, "is no coordinate system"),
        ([box(0, 0, 1e6, 1e6)], {"grid": {"crs": CRS, "resolutions": 1}}, "bounding box.*billion"),
        ([box(0, 0, 7e5, 7e5)], {"grid": {"crs": CRS, "resolutions": 10}}, "study area.*billion"),
    ],
)
def test_unusable_boundaries_are_refused(tmp_path, shapes, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        prepare_units(tmp_path, shapes, **settings)


def test_a_bare_number_is_an_epsg_code(tmp_path):
    prepared = prepare_units(tmp_path, [box(0, 0, 900, 900)], grid={"crs": 3035})
    with rasterio.open(prepared.write("areal")[2020][100]) as raster:
        assert raster.crs.to_epsg() == 3035


def test_a_ring_that_does_not_close_is_refused_by_file_name(tmp_path):
    settings = settings_of_units(tmp_path, [box(0, 0, 900, 900)])
    ring = '{"type": "Polygon", "coordinates": [[[7, 50], [8, 50], [8, 51], [7, 51]]]}'
    (tmp_path / "open.geojson").write_text(ring)
    settings["census"]["boundaries"] = "open.geojson"
    with (
        pytest.raises(InputError, match=r"open\.geojson .*malformed"),
        pytest.warns(RuntimeWarning),
    ):
        prepare_settings(tmp_path, settings)


@pytest.mark.parametrize(
    ("code", "chosen"), [("1.10", "u1"), ("1.1", "u0"), ("010", "u3"), ("10", "u2"), ("7", "u4")]
)
def test_where_tells_codes_apart_that_are_equal_as_numbers(tmp_path, code, chosen):
    shapes = [box(left, 0, left + 100, 100) for left in range(0, 500, 100)]
    settings = settings_of_units(tmp_path, shapes)
    columns = {"unit": [f"u{index}" for index in range(5)], "people": [1] * 5}
    columns["code"] = ["1.1", "1.10", "10", "010", "07"]
    write_features(tmp_path / "units.gpkg", shapes, columns)
    settings["census"]["where"] = {"code": code}
    census = prepare_settings(tmp_path, settings).years[2020].census
    assert census.hierarchy.tiers[0].ids == [chosen]


def two_levels(folder, districts, streets, street_id):
    shapes = [box(0, 0, 100, 100), box(100, 0, 200, 100)]
    settings = settings_of_units(folder, shapes)
    columns = {"district": districts, "street": streets, "people": [5, 5]}
    write_features(folder / "units.gpkg", shapes, columns)
    settings["census"]["levels"] = [
        {"name": "district", "id": "district"},
        {"name": "street", "id": street_id, "counts": {"value": "people"}},
    ]
    return settings


def test_a_unit_in_two_parents_is_refused_and_the_advice_works(tmp_path):
    with pytest.raises(InputError, match=r"more than one district.*id: \[district, street\]"):
        prepare_settings(tmp_path, two_levels(tmp_path, ["a", "b"], ["1", "1"], "street"))
    settings = two_levels(tmp_path, ["a", "b"], ["1", "1"], ["district", "street"])
    hierarchy = prepare_settings(tmp_path, settings).years[2020].census.hierarchy
    assert hierarchy.tiers[-1].ids == ["a1", "b1"]


def test_different_ids_that_join_into_one_are_refused(tmp_path):
    settings = two_levels(tmp_path, ["1", "11"], ["11", "1"], ["district", "street"])
    del settings["census"]["levels"][0]
    with pytest.raises(InputError, match=r"join into the same id.*111"):
        prepare_settings(tmp_path, settings)


@pytest.fixture
def island():
    """A coast of 20,000 vertices, and 225 squares over it."""
    angle = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    radius = 1200 + 200 * np.sin(9 * angle) + 10 * np.sin(700 * angle)
    partition = shapely.Polygon(1500 + (radius * [np.cos(angle), np.sin(angle)]).T + (X, Y))
    left, bottom = np.indices((15, 15)).reshape(2, -1) * 200
    squares = box(left, bottom, left + 200, bottom + 200)
    dry = shapely.area([shapely.clip_by_rect(partition, *each.bounds) for each in squares])
    return partition, box(0, 0, 3000, 3000) - partition, squares, dry


@pytest.fixture
def overlaid(monkeypatch):
    """The vertices that each call hands to an overlay."""
    walked = []
    for name in ("intersection", "difference"):

        def counting(one, other, overlay=getattr(shapely, name), **options):  # noqa: B008
            walked.append(np.sum(np.add(*map(shapely.get_num_coordinates, (one, other)))))
            return overlay(one, other, **options)

        monkeypatch.setattr(shapely, name, counting)
    return walked


def test_a_long_coast_is_not_walked_once_per_unit(tmp_path, island, overlaid):
    _, sea, squares, dry = island
    write_features(tmp_path / "sea.gpkg", [sea])
    partition = (
        prepare_units(tmp_path, list(squares), mask={"path": "sea.gpkg"}).years[2020].partition
    )
    np.testing.assert_allclose(np.sort(partition.unit_habitable), np.sort(dry) / 1e6, atol=1e-7)
    assert sum(overlaid) < 40 * 20_000


def test_units_are_matched_to_those_of_another_year_along_a_long_border(island, overlaid):
    partition, sea, squares, dry = island
    halves, small = (
        Polygons(np.array([sea, partition]), np.arange(2)),
        Polygons(squares, np.arange(225)),
    )
    np.testing.assert_array_equal(halves.units_under(small), dry > 20_000)
    assert sum(overlaid) < 80 * 20_000
    assert dry[small.units_under(halves)] == pytest.approx([0, 40_000])
