"""Classes and densities from features, against shapely."""

import shutil

import numpy as np
import pyproj
import pytest
import shapely
from builders.geodata import X, Y, box, overlap_areas, placed, write_features
from builders.layers import build

from censusgrid.errors import InputError

CELL_KM2 = 0.01
FIELDS = placed(
    shapely.buffer(shapely.points([(500, 500), (800, 700), (1900, 300)]), 333, quad_segs=3)
)
USES = {"use": ["Grünfläche", "Grünfläche", "Straße"]}


def check_uses(built):
    expected = {"Grünfläche": FIELDS[0] | FIELDS[1], "Straße": FIELDS[2]}
    assert built.layers.keys() == expected.keys()
    for name, shape in expected.items():
        shares = overlap_areas(built.cells, shape) / 1e4
        np.testing.assert_allclose(built.layers[name], shares, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.shp", "EPSG:25832"),
        ("a.gpkg", "EPSG:3857"),
        ("a.geojson", "EPSG:4326"),
        ("a.parquet", "EPSG:4326"),
        ("a.fgb", None),
    ],
)
def test_polygon_shares_from_every_format(tmp_path, name, crs):
    check_uses(
        build("classes", write_features(tmp_path / name, FIELDS, USES, stored_in=crs), field="use")
    )


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_a_zipped_folder(tmp_path, name):
    (tmp_path / "my data").mkdir()
    write_features(tmp_path / "my data" / name, FIELDS, USES)
    (tmp_path / "my data" / f"._{name}").write_text("resource fork")
    path = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "my data")
    check_uses(build("classes", path, field="use"))


@pytest.mark.parametrize("declared", [True, False])
def test_a_shapefile_in_latin_1(tmp_path, declared):
    path = write_features(tmp_path / "a.shp", FIELDS, USES, encoding="ISO-8859-1")
    if not declared:
        path.with_suffix(".cpg").unlink()
    check_uses(build("classes", path, field="use", encoding=None if declared else "latin-1"))


def test_a_geopackage_of_several_layers_needs_one_named(tmp_path):
    path = write_features(tmp_path / "a.gpkg", FIELDS[:1], layer="other")
    write_features(path, FIELDS, USES, layer="uses")
    with pytest.raises(InputError, match=r"Set `layer`.*other, uses"):
        build("classes", path, field="use")
    check_uses(build("classes", path, field="use", layer="uses"))


def test_a_missing_crs_is_refused_until_it_is_set(tmp_path):
    path = write_features(tmp_path / "a.shp", FIELDS, USES)
    path.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match="has no coordinate system"):
        build("classes", path, field="use")
    check_uses(build("classes", path, field="use", crs="EPSG:3035"))


def test_odd_features_are_repaired_or_skipped_and_counted(tmp_path):
    bow_tie = placed(shapely.Polygon([(0, 0), (1000, 1000), (1000, 0), (0, 1000)]))
    collection = shapely.GeometryCollection([box(1500, 0, 1600, 100), shapely.Point(X, Y)])
    shapes = [
        bow_tie,
        collection,
        None,
        shapely.Polygon(),
        shapely.force_3d(box(1700, 0, 1800, 50)),
    ]
    built = build("classes", write_features(tmp_path / "a.parquet", shapes))
    assert built.values.sum() == pytest.approx(50 + 1 + 0.5)
    assert built.notes == [
        "skipped 1 points among the polygons",
        "skipped 2 rows without a shape",
        "repaired 1 invalid polygons",
    ]


def test_a_polygon_may_end_on_the_border_of_a_window(tmp_path):
    path = write_features(tmp_path / "a.gpkg", [box(700, 0, 800, 100), box(900, 0, 1000, 100)])
    assert build("classes", path).values.sum() == pytest.approx(2)


def test_a_misspelt_class_value_is_noted_with_a_suggestion(tmp_path):
    path = write_features(tmp_path / "a.gpkg", FIELDS, USES)
    built = build("classes", path, field="use", classes={"open": ["Straße", "Grünflache"]})
    np.testing.assert_allclose(built.values, overlap_areas(built.cells, FIELDS[2]) / 1e4, atol=1e-6)
    (note,) = built.notes
    assert "'Grünflache'" in note
    assert "Grünfläche" in note


def test_points_are_counted_per_cell_and_class(tmp_path):
    xy = np.random.default_rng(0).uniform(-200, 2200, (900, 2))
    kinds = np.resize(["shop", "school", "bench"], 900)
    path = write_features(tmp_path / "a.gpkg", placed(shapely.points(xy)), {"kind": kinds})
    built = build("density", path, field="kind", where={"kind": ["shop", "school"]})
    assert built.layers.keys() == {"shop", "school"}
    for kind, layer in built.layers.items():
        counts = np.histogram2d(*xy[kinds == kind].T, (20, 12), [(0, 2000), (0, 1200)])[0]
        np.testing.assert_allclose(layer * CELL_KM2, counts.T[::-1], rtol=1e-6)


def test_features_on_the_borders_of_cells_and_windows_count_once(tmp_path):
    corner = placed(shapely.MultiPoint([(800, 400), (800, 450), (100, 100)]))
    points = build("density", write_features(tmp_path / "a.gpkg", [corner]))
    assert points.values.sum() * CELL_KM2 == pytest.approx(3)
    edges = placed(shapely.MultiLineString([[(800, 0), (800, 1200)], [(0, 400), (2000, 400)]]))
    lines = build("density", write_features(tmp_path / "b.gpkg", [edges]))
    assert lines.values.sum() * CELL_KM2 == pytest.approx(3.2)


def test_a_kernel_is_quartic_and_integrates_to_its_count(tmp_path):
    path = write_features(tmp_path / "a.gpkg", placed(shapely.points([(850, 550)] * 3)))
    built = build("density", path, bandwidth=500)
    x, y = built.centres
    reach = np.hypot(x - X - 850, y - Y - 550) / 500
    expected = 3 * 3 / (np.pi * 0.5**2) * (1 - reach**2).clip(0) ** 2
    np.testing.assert_allclose(built.values, expected, rtol=0.005, atol=0)
    assert built.values.sum() * CELL_KM2 == pytest.approx(3, rel=1e-6)


def test_a_kernel_reaches_in_from_outside_the_study(tmp_path):
    path = write_features(tmp_path / "a.gpkg", placed(shapely.points([(-50, 550), (1950, 550)])))
    assert build("density", path, bandwidth=500).values.sum() * CELL_KM2 == pytest.approx(1)


def test_lines_have_their_exact_length_in_each_cell(tmp_path):
    vertices = np.random.default_rng(0).uniform(-900, 3000, (12, 4, 2))
    vertices[0, 1] = vertices[0, 0]
    lines = placed(shapely.linestrings(vertices))
    shapes = [*lines[:9], shapely.multilinestrings(lines[9:]), shapely.Point(X, Y)]
    built = build("density", write_features(tmp_path / "a.parquet", shapes))
    metres = shapely.length(shapely.intersection(built.cells[..., None], lines)).sum(axis=-1)
    np.testing.assert_allclose(built.values * CELL_KM2 * 1000, metres, atol=1e-3)
    assert built.notes == ["skipped 1 points among the lines"]


def test_lines_are_measured_on_the_ground_in_mercator(tmp_path):
    """At 60° a cell of 100 m is about 50 m wide, so a line through it makes 20 km per km²."""
    crs, y = "EPSG:3395", 8_362_700
    path = write_features(
        tmp_path / "a.gpkg", [shapely.LineString([(0, y + 50), (100, y + 50)])], crs=crs
    )
    built = build("density", path, shapely.box(0, y, 100, y + 100), crs)
    longitudes, latitudes = pyproj.Proj(crs)([0, 100], [y + 50] * 2, inverse=True)
    width = pyproj.Geod(ellps="WGS84").line_length(longitudes, latitudes) / 1000
    assert built.values.item() == pytest.approx(width / width**2, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "shapes", "settings", "complaint"),
    [
        ("classes", [box(9000, 0, 9900, 900)] * 3, {}, "misses the study area"),
        ("density", shapely.points([(0, 0)] * 3), {}, "misses the study area"),
        ("density", FIELDS, {}, "holds no points or lines"),
        ("classes", FIELDS, {"where": {"use": "Wald"}}, "holds no polygons that match"),
        ("classes", FIELDS, {"field": "usage"}, "usage"),
        ("classes", FIELDS, {"classes": {"a": "Wald"}}, "Set `field`"),
        (
            "classes",
            FIELDS,
            {"field": "use", "classes": {"a": "Wald"}},
            "It holds Grünfläche, Straße",
        ),
        ("density", shapely.centroid(FIELDS), {"bandwidth": 1e6}, "`bandwidth`"),
        ("raster", FIELDS, {}, "as a raster"),
    ],
)
def test_unusable_features_are_refused(tmp_path, kind, shapes, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        build(kind, write_features(tmp_path / "a.gpkg", shapes, USES), **settings)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("classes", {}), ("buildings", {}), ("distance", {"limit": 100.1}), ("density", {})],
)
def test_features_in_a_window_but_in_no_unit_are_refused(tmp_path, kind, settings):
    area = box(0, 0, 2000, 1200).difference(box(100, 100, 700, 700))
    shape = box(350, 350, 450, 450)
    path = write_features(tmp_path / "a.gpkg", [shape.centroid if kind == "density" else shape])
    with pytest.raises(InputError, match="outside the units"):
        build(kind, path, area, window_cells=32, **settings)
    assert "constant" in build(kind, path, area, sparse=True, **settings).notes[-1]
