"""Any place and any unit of length, against areas worked out on the ellipsoid."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray  # noqa: F401
import shapely
import xarray as xr
from builders.geodata import north_up, read_band, write_features, write_raster
from builders.layers import build
from builders.studies import prepare_units

from censusgrid.errors import InputError
from censusgrid.zonal.totals import zonal_totals

DEGREES = "EPSG:4326"
FOOT = 1200 / 3937


def km2(west, south, east, north):
    """Of a box in degrees, by the closed formula for a zone of the ellipsoid."""
    earth = pyproj.Geod(ellps="WGS84")
    e, sine = np.sqrt(earth.es), np.sin(np.radians([south, north]))
    zone = earth.b**2 / 2 * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return np.radians(east - west) * (zone[1] - zone[0]) / 1e6


def partition(folder, boxes, resolution=10_000, grid_crs=None, **settings):
    shapes = [shapely.box(*each) for each in boxes]
    grid = {"resolutions": [resolution], "crs": grid_crs}
    return prepare_units(folder, shapes, crs=DEGREES, grid=grid, **settings).years[2020].partition


@pytest.mark.parametrize(
    ("boxes", "resolution"),
    [
        ([(-180, -90, 180, -89)], 10_000),
        ([(-180, 89, 0, 90), (0, 89, 180, 90)], 10_000),
        ([(-180, -60, 0, 70), (0, -60, 180, 70)], 500_000),
        ([(-180, -90, 180, 0), (-180, 0, 180, 90)], 500_000),
    ],
    ids=["south pole", "north pole", "inhabited world", "whole globe"],
)
def test_poles_and_the_world_keep_their_area_and_a_count_its_sum(tmp_path, boxes, resolution):
    south, north = boxes[0][1], boxes[-1][3]
    pixels = rasterio.Affine(1, 0, -180, 0, (south - north) / 50, north)
    # Sparse rows, so that a column counted twice is not hidden by full cover.
    values = np.zeros((50, 360), np.float32)
    values[5:45] = 1
    values[::2] = np.nan
    write_raster(tmp_path / "a.tif", values, pixels, DEGREES)
    covariates = {"a": {"kind": "count", "path": "a.tif"}}
    areas = partition(tmp_path, boxes, resolution, covariates=covariates).unit_area
    np.testing.assert_allclose(areas, [km2(*each) for each in boxes], rtol=1e-4)
    [written] = tmp_path.glob("**/covariates/a/*.tif")
    assert np.nansum(read_band(written)) == pytest.approx(np.nansum(values), rel=1e-4)


@pytest.mark.parametrize("box", [(179.8, -17, 180.4, -16.8), (0, 89, 10, 90)])
def test_units_that_the_chosen_map_tears_are_refused(tmp_path, box):
    with pytest.raises(InputError, match=r"units\.gpkg: units u0 cross the edge.*`grid\.crs`"):
        partition(tmp_path, [box], grid_crs="EPSG:3857")
    assert partition(tmp_path, [box]).unit_area == pytest.approx([km2(*box)], rel=1e-4)


def test_a_world_with_a_unit_across_180_degrees(tmp_path):
    boxes = [(-150, -60, 0, 70), (0, -60, 150, 70), (150, -20, 195, 10)]
    areas = partition(tmp_path, boxes, 500_000).unit_area
    np.testing.assert_allclose(areas, [km2(*each) for each in boxes], rtol=1e-4)


@pytest.mark.parametrize("west", [7, 179.2, -80])
@pytest.mark.parametrize("water", ["lake at the antipode", "ocean"])
def test_a_global_mask_covers_only_what_it_covers(tmp_path, west, water):
    wet, opposite = shapely.box(west, 50, west + 0.3, 51), (west + 360) % 360 - 180
    shapes = [wet, shapely.box(opposite - 3, -55, opposite + 3, -45)]
    if water == "ocean":
        shapes = [shapely.box(-180, -85, 180, 85) - shapely.box(west + 0.3, 40, west + 0.7, 60)]
    write_features(tmp_path / "water.gpkg", shapes, crs=DEGREES)
    dry = partition(
        tmp_path, [(west, 50, west + 0.6, 51)], mask={"path": "water.gpkg"}
    ).unit_habitable
    assert dry == pytest.approx([km2(west + 0.3, 50, west + 0.6, 51)], rel=1e-3)


def test_boundaries_in_feet(tmp_path):
    mile = shapely.box(1e6, 2e5, 1e6 + 5280, 2e5 + 5280)
    year = prepare_units(tmp_path, [mile], crs="EPSG:2263", grid={}).years[2020]
    assert year.partition.unit_area == pytest.approx([(5280 * FOOT) ** 2 / 1e6], rel=1e-4)


def test_a_count_in_feet_is_spread_by_its_area_in_metres(tmp_path):
    pixels = north_up(1e6 - 3000, 2e5 + 3000, 100)
    path = write_raster(tmp_path / "a.tif", np.ones((60, 60), np.uint8), pixels, "EPSG:2263")
    x, y = pyproj.Proj("EPSG:2263")(1e6, 2e5, inverse=True)
    crs = f"+proj=laea +lat_0={y} +lon_0={x} +datum=WGS84"
    built = build("count", path, shapely.box(-500, -500, 500, 500), crs)
    np.testing.assert_allclose(built.values, 1 / FOOT**2, rtol=1e-3)


def test_in_web_mercator_people_follow_the_ground_area_of_cells(tmp_path):
    grid = {"crs": "EPSG:3857", "resolutions": [100_000]}
    strip = shapely.box(1e6, 8e6, 1.1e6, 9e6)
    prepared = prepare_units(tmp_path, [strip], crs="EPSG:3857", grid=grid, counts=[1000])
    _, edges = pyproj.Proj("EPSG:3857")(np.zeros(11), np.linspace(9e6, 8e6, 11), inverse=True)
    areas = np.array([km2(0, south, 1, north) for north, south in pairwise(edges)])
    people = read_band(prepared.write("areal")[2020][100_000]).ravel()
    np.testing.assert_allclose(people, 1000 * areas / areas.sum(), rtol=1e-3)


@pytest.mark.parametrize(
    ("latitude", "shift", "side"),
    [
        (-17, 0.3, 1000),
        (-17, 0, 1000),
        (66, 0.5, 100),
        (66, 0.3, 20_000),
        (90, 0.3, 1000),
        (90, 0, 1000),
        (-90, 0.2, 20_000),
    ],
)
def test_squares_around_180_degrees_or_a_pole_as_to_crs_leaves_them(
    tmp_path, latitude, shift, side
):
    crs = f"+proj=laea +lat_0={latitude} +lon_0=180 +datum=WGS84"
    x, y = (np.indices((4, 4)).reshape(2, -1) - 2 + [[shift], [shift / 2]]) * side
    squares = gpd.GeoDataFrame(geometry=shapely.box(x, y, x + side, y + side), crs=crs)
    in_degrees, size = squares.to_crs(DEGREES), side // 10
    grid = {"resolutions": [size], "crs": None}
    year = prepare_units(tmp_path, list(in_degrees.geometry), crs=DEGREES, grid=grid).years[2020]
    # An edge that happens to join two points of one parallel is read as following it.
    tolerance = 1e-3 if shift or abs(latitude) < 90 else 2e-3
    np.testing.assert_allclose(year.partition.unit_area, side**2 / 1e6, rtol=tolerance)

    centres = (np.arange(-30, 30) + 0.5) * size
    ones = xr.DataArray(np.ones((60, 60)), {"y": centres[::-1], "x": centres}).rio.write_crs(crs)
    totals = zonal_totals(ones, in_degrees)
    np.testing.assert_allclose(totals[["count", "share_covered"]], [[100, 1]] * 16, rtol=tolerance)

    path = write_features(tmp_path / "a.gpkg", in_degrees.geometry[::3], crs=DEGREES)
    built = build("classes", path, shapely.box(*squares.total_bounds), crs, 512)
    assert built.values.sum() == pytest.approx(6 * side**2 / 1e4, rel=tolerance)


def test_a_ring_around_a_pole_and_a_hole_across_180_degrees(tmp_path):
    def parallel(latitude):
        return [(longitude, latitude) for longitude in range(-170, 180, 20)]

    ring = shapely.Polygon(parallel(70), [parallel(75)])
    holed = shapely.box(179, 60, -179, 62).exterior, [shapely.box(-179.5, 60.5, 179.5, 61).exterior]
    grid = {"resolutions": [100_000], "crs": None}
    year = prepare_units(tmp_path, [ring, shapely.Polygon(*holed)], crs=DEGREES, grid=grid)
    expected = [km2(0, 70, 360, 75), km2(0, 60, 2, 62) - km2(0, 60.5, 1, 61)]
    np.testing.assert_allclose(year.years[2020].partition.unit_area, expected, rtol=1e-4)
