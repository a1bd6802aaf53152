"""Levels, counts and classes from rasters, against shapely's overlays of pixels and cells."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from builders.geodata import CRS, X, Y, box, cell_boxes, north_up, write_raster
from builders.layers import build
from rasterio import Affine

from censusgrid.errors import InputError

ON_THE_GRID = north_up(X, Y + 1200, 100)


def centred(crs, pixel, rotation=0, flipped=False):
    """A lattice of 60 by 60 pixels around the middle of the area."""
    middle = pyproj.Transformer.from_crs(CRS, crs, always_xy=True).transform(X + 1003, Y + 611)
    scale = Affine.scale(pixel, pixel if flipped else -pixel)
    turned = Affine.translation(*middle) @ Affine.rotation(rotation)
    return turned @ scale @ Affine.translation(-30, -30), crs


LATTICES = {
    "shifted": centred(CRS, 47),
    "rotated": centred(CRS, 47, rotation=33),
    "south up": centred(CRS, 47, flipped=True),
    "utm": centred("EPSG:32631", 47),
    "degrees": centred("EPSG:4326", 0.0007),
}


def overlaps(built, transform, crs):
    """Square metres that each cell shares with each pixel, and the pixels' own."""
    pixels = gpd.GeoSeries(cell_boxes(transform, (60, 60)).ravel(), crs=crs).to_crs(CRS).to_numpy()
    cells = built.cells.ravel()
    cell, pixel = shapely.STRtree(pixels).query(cells)
    shared = np.zeros((*built.cells.shape, len(pixels)))
    areas = shapely.area(shapely.intersection(cells[cell], pixels[pixel]))
    shared.reshape(len(cells), -1)[cell, pixel] = areas
    return shared, shapely.area(pixels)


@pytest.mark.parametrize("lattice", LATTICES)
def test_levels_counts_and_classes_follow_exact_overlaps(tmp_path, lattice):
    values = np.random.default_rng(0).integers(1, 5, (60, 60)).astype(np.int16)
    values[::3, ::4] = -1
    path = write_raster(tmp_path / "a.tif", values, *LATTICES[lattice], nodata=-1)
    level = build("raster", path, scale=2, offset=10)
    shared, pixel_areas = overlaps(level, *LATTICES[lattice])
    values = values.ravel()
    shared[..., values == -1] = 0
    weights = shared / shared.sum(axis=-1, keepdims=True)
    # Pixel corners are interpolated between exactly projected ones, to within a metre.
    close = {"atol": 1e-4 if LATTICES[lattice][1] == CRS else 0.03}

    np.testing.assert_allclose(level.values, 2 * weights @ values + 10, **close)
    np.testing.assert_allclose(
        build("count", path).values, shared @ (values / pixel_areas), **close
    )
    classes = {"low": [1, 2], "even": [2, 4], "absent": [9]}
    shares = build("classes", path, classes=classes).layers
    for name, members in classes.items():
        np.testing.assert_allclose(shares[name], weights @ np.isin(values, members), **close)


@pytest.mark.parametrize(
    "lattice", [centred("EPSG:4326", 0.0001), centred("EPSG:3857", 17, 10), centred(CRS, 250)]
)
@pytest.mark.parametrize("window_cells", [3, 64])
def test_a_count_keeps_its_sum(tmp_path, lattice, window_cells):
    values = np.random.default_rng(0).gamma(1, 50, (60, 60))
    if lattice[0].a == 250:
        values *= np.pad(np.ones((2, 2)), 29)
    path = write_raster(tmp_path / "a.tif", values, *lattice)
    built = build("count", path, window_cells=window_cells)
    assert built.values.sum() == pytest.approx(values.sum(), rel=1e-6)


@pytest.mark.parametrize("west", [-180, 0])
def test_a_global_count_keeps_its_sum_across_180_degrees(tmp_path, west):
    values = np.zeros((4, 36_000), np.float32)
    values[2, (np.array([-1, 0]) + (180 - west) * 100) % 36_000] = 3, 5
    path = write_raster(tmp_path / "a.tif", values, north_up(west, -16.98, 0.01), "EPSG:4326")
    crs = "+proj=laea +lat_0=-17 +lon_0=180 +datum=WGS84"
    built = build("count", path, shapely.box(-1500, -1500, 1500, 1500), crs, 16).values
    assert [built[:, :15].sum(), built[:, 15:].sum()] == pytest.approx([3, 5], rel=1e-4)


@pytest.mark.parametrize("crs", [CRS, "EPSG:32631"])
def test_a_coarse_plane_is_interpolated_to_that_plane(tmp_path, crs):
    transform, _ = centred(crs, 500)
    centres = transform @ (np.indices((60, 60))[::-1] + 0.5)
    x, y = pyproj.Transformer.from_crs(crs, CRS, always_xy=True).transform(*centres)
    built = build("raster", write_raster(tmp_path / "a.tif", x - X + 2 * (y - Y), transform, crs))
    x, y = built.centres
    np.testing.assert_allclose(built.values, x - X + 2 * (y - Y), atol=0.5)


@pytest.mark.parametrize("kind", ["raster", "count"])
@pytest.mark.parametrize("overlap", [0, 3])
def test_tiles_give_what_one_file_gives(tmp_path, kind, overlap):
    values, (transform, _) = np.random.default_rng(0).random((60, 60)), LATTICES["shifted"]
    whole = build(kind, write_raster(tmp_path / "whole.tif", values, transform))
    write_raster(tmp_path / "tile_1.tif", values[:, : 30 + overlap], transform)
    write_raster(tmp_path / "tile_2.tif", values[:, 30:], transform @ Affine.translation(30, 0))
    write_raster(tmp_path / "tile_3.tif", values, transform @ Affine.translation(900, 0))
    tiled = build(kind, tmp_path / "tile_*.tif")
    # A cell at the rim of an overlap counts a part of itself twice.
    exact = np.ones(20, bool)
    exact[[10, 11]] = not overlap
    np.testing.assert_allclose(tiled.values[:, exact], whole.values[:, exact], rtol=1e-5)
    assert tiled.values.sum() == pytest.approx(whole.values.sum(), rel=0.01)


@pytest.mark.parametrize("composite", ["max", "min", "mean", "median", "sum"])
def test_a_composite_skips_dates_without_data(tmp_path, composite):
    random = np.random.default_rng(0)
    dates = random.normal(size=(5, 12, 20))
    dates[:4][random.random((4, 12, 20)) < 0.4] = np.nan
    paths = [
        write_raster(tmp_path / "a.tif", dates[:3], ON_THE_GRID),
        write_raster(tmp_path / "b.tif", dates[3:], ON_THE_GRID),
    ]
    expected = getattr(np, f"nan{composite}")(dates, axis=0)
    np.testing.assert_allclose(
        build("raster", paths, composite=composite).values, expected, atol=1e-6
    )


def test_one_band_is_chosen_from_several(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.indices((3, 12, 20), np.uint8)[0], ON_THE_GRID)
    built = build("raster", path, band=2)
    assert (built.values == 1).all()
    assert built.notes == ["it is constant"]


@pytest.mark.parametrize("pixel", [50, 400])
@pytest.mark.parametrize(
    ("marker", "declared", "stated"),
    [
        (-5, -5, None),
        (np.nan, None, None),
        (-3.4e38, None, None),
        (-9999, None, None),
        (-32768, 3, None),
        (0.1, 3, 0.1),
    ],
)
def test_nodata_is_never_read_as_a_value(tmp_path, pixel, marker, declared, stated):
    values = np.full((30, 50), 7, np.float32)
    values[1:3, 1:4] = marker
    path = write_raster(tmp_path / "a.tif", values, north_up(X, Y + 1200, pixel), nodata=declared)
    np.testing.assert_allclose(build("raster", path, nodata=stated).values, 7)


@pytest.mark.parametrize(
    ("settings", "filled", "how"), [({}, 9, "the nearest value"), ({"fill": -1}, -1, "-1")]
)
def test_gaps_are_filled_and_their_share_reported(tmp_path, settings, filled, how):
    """The file ends halfway, so that whole windows have no data."""
    columns = np.indices((12, 10), np.float32)[1]
    built = build("raster", write_raster(tmp_path / "a.tif", columns, ON_THE_GRID), **settings)
    np.testing.assert_equal(
        built.values, np.pad(columns, [(0, 0), (0, 10)], constant_values=filled)
    )
    assert built.notes == [f"50 % of the cells had no data and took {how}"]


def test_cells_outside_the_study_are_neither_values_nor_gaps(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.indices((12, 20), np.float32)[1], ON_THE_GRID)
    built = build("raster", path, box(0, 0, 2000, 1200) - box(500, 0, 1000, 600))
    assert np.isnan(built.values).sum() == np.isnan(built.values[6:, 5:10]).sum() == 30
    assert not built.notes


def test_without_a_class_list_each_value_is_a_layer(tmp_path):
    values = np.tile(np.uint8([[10, 10], [10, 50]]), (12, 20))
    layers = build(
        "classes", write_raster(tmp_path / "a.tif", values, north_up(X, Y + 1200, 50))
    ).layers
    means = {name: layer.mean() for name, layer in layers.items()}
    assert means == pytest.approx({"10": 0.75, "50": 0.25})


ONES = np.ones((12, 20), np.float32)


@pytest.mark.parametrize(
    ("kind", "written", "settings", "complaint"),
    [
        ("raster", {"transform": north_up(X + 9000, Y, 100)}, {}, "misses the study area"),
        ("raster", {"values": ONES * np.nan}, {}, "no data in the study area"),
        ("count", {"nodata": 1}, {}, "no data in the study area"),
        ("count", {"values": ONES * -200}, {}, "set `nodata: -200`"),
        ("classes", {"nodata": 1}, {}, "no data in the study area"),
        ("terrain", {"nodata": 1}, {}, "no data in the study area"),
        ("raster", {"values": ONES * -9999}, {}, "no data in the study area"),
        ("raster", {"values": np.stack([ONES, ONES])}, {}, "Set `band`"),
        ("raster", {}, {"band": 2}, "no band 2"),
        ("raster", {"crs": None}, {}, "has no coordinate system"),
        ("raster", {"crs": "EPSG:4326"}, {}, "claims longitude and latitude"),
        ("classes", {"values": ONES.cumsum().reshape(12, 20)}, {}, "more than 64 distinct"),
        ("classes", {}, {"classes": {"town": ["urban"]}}, "are numbers"),
        ("density", {}, {}, "as a vector file"),
    ],
)
def test_unusable_rasters_are_refused(tmp_path, kind, written, settings, complaint):
    path = write_raster(tmp_path / "a.tif", **{"values": ONES, "transform": ON_THE_GRID} | written)
    with pytest.raises(InputError, match=complaint):
        build(kind, path, **settings)


@pytest.mark.parametrize(("kept_bytes", "complaint"), [(4, "Cannot read"), (900, "is damaged")])
def test_a_file_cut_short_is_refused(tmp_path, kept_bytes, complaint):
    path = write_raster(tmp_path / "a.tif", ONES, ON_THE_GRID)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=complaint):
        build("raster", path)
