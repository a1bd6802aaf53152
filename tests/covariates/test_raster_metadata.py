"""A raster means what its metadata says, and a damaged one means nothing."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from builders.geodata import CRS, X, Y, box, north_up, write_raster
from builders.layers import build
from builders.studies import prepare_units
from rasterio.enums import ColorInterp
from scipy.io import netcdf_file

from censusgrid.config.assessment import ComparedProduct, GridReference
from censusgrid.config.covariates import BandsCovariate
from censusgrid.config.methods import TrainingGrid
from censusgrid.config.sources import Source
from censusgrid.core.grid import Frame, Grid
from censusgrid.covariates.from_rasters import draw_bands
from censusgrid.errors import InputError
from censusgrid.io.rasters import open_scenes
from censusgrid.io.regrid import levels, totals

CELLS, SHAPE = north_up(X, Y + 1200, 100), (12, 20)
FRAME = Frame(CRS, X, Y + 1200, 100, *SHAPE)


def packed(path, stored, scales, offsets, nodata=None):
    write_raster(path, np.multiply.outer(stored, np.ones(SHAPE)).astype("i2"), CELLS, nodata=nodata)
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.offsets = scales, offsets
    return path


def netcdf(path, attributes=(), **variables):
    with netcdf_file(path, "w") as file:
        for name, start, cells in (("y", Y, 12), ("x", X, 20)):
            file.createDimension(name, cells)
            axis = file.createVariable(name, "d", (name,))
            axis[:] = start + 50 + 100 * np.arange(cells)
            axis.units, axis.standard_name = "m", f"projection_{name}_coordinate"
        for name, values in variables.items():
            variable = file.createVariable(name, "h", ("y", "x"))
            variable[:], variable.scale_factor = values, 0.5
            for attribute, value in dict(attributes).items():
                setattr(variable, attribute, np.int16(value))
    return path


def read(path, role=Source, **settings):
    spec = role.model_validate({"path": str(path), **settings})
    return totals(open_scenes(spec, FRAME), FRAME)[0]


def test_each_file_and_band_is_unpacked_before_dates_are_combined(tmp_path):
    paths = [
        packed(tmp_path / "a.tif", [-2000, 1000], [0.01, 0.02], [40, 10]),
        packed(tmp_path / "b.tif", [-35], [-2], [0]),
    ]
    for composite, expected in {"mean": 40, "median": 30, "max": 70, "sum": 120}.items():
        np.testing.assert_allclose(build("raster", paths, composite=composite).values, expected)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, 55), ({"scale": 1}, 105), ({"offset": 0}, 50), ({"scale": 0.5, "offset": 5}, 55)],
)
def test_the_configs_scale_and_offset_each_replace_the_files(tmp_path, settings, expected):
    path = packed(tmp_path / "a.tif", [100], [0.5], [5])
    np.testing.assert_allclose(build("raster", path, **settings).values, expected)


def test_every_role_reads_the_unpacked_value(tmp_path):
    path = packed(tmp_path / "a.tif", [30], [0.1], [-1])
    np.testing.assert_allclose(build("count", path).values, 2)
    np.testing.assert_allclose(build("terrain", path).layers["elevation"], 2)
    assert list(build("classes", path).layers) == ["2"]
    for role, settings in [
        (GridReference, {"kind": "grid"}),
        (ComparedProduct, {}),
        (TrainingGrid, {}),
    ]:
        np.testing.assert_allclose(read(path, role, **settings), 2)
    prepared = prepare_units(
        tmp_path, [box(0, 0, 3000, 1200)], mask={"path": "a.tif", "values": [2]}
    )
    (year,) = prepared.years.values()
    assert year.partition.unit_habitable.sum() == pytest.approx(1.2, rel=0.01)


def test_a_usual_marker_is_a_value_in_a_packed_file_that_declares_its_own(tmp_path):
    path = packed(tmp_path / "a.tif", [-9999], [0.001], [20], nodata=-32767)
    np.testing.assert_allclose(read(path), 10.001)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize("means", ["alpha", "mask", "both"])
def test_alpha_a_mask_and_a_marker_all_make_gaps(tmp_path, dtype, means):
    values, expected = np.full((2, *SHAPE), 7, dtype), np.full(SHAPE, 7.0)
    values[0, 0], values[1, 1], expected[0] = 9, 0, np.nan
    path = tmp_path / "a.tif"
    profile = {"crs": CRS, "transform": CELLS, "dtype": values.dtype, "nodata": 9}
    count = 1 if means == "mask" else 2
    with rasterio.open(path, "w", "GTiff", 20, 12, count, **profile) as raster:
        if means != "mask":
            raster.colorinterp, expected[1] = [ColorInterp.gray, ColorInterp.alpha], np.nan
        raster.write(values[:count])
        if means != "alpha":
            expected[2] = np.nan
            raster.write_mask(np.indices(SHAPE)[0] != 2)
    np.testing.assert_allclose(read(path), expected)


def test_a_netcdf_variable_is_chosen_by_layer(tmp_path):
    rows = np.indices(SHAPE)[0]
    path = netcdf(tmp_path / "a: b.nc", rain=rows, heat=50, flags=rows % 2)
    np.testing.assert_allclose(read(path, layer="rain", crs=CRS), rows[::-1] / 2)
    flagged = read(path, layer="heat", crs=CRS, quality={"layer": "flags", "keep": 1})
    np.testing.assert_allclose(flagged, np.where(rows[::-1] % 2, 25, np.nan))
    for layer in (None, "snow"):
        with pytest.raises(InputError, match=r"`layer` to one of .*b\.nc: rain, heat, flags"):
            read(path, layer=layer, crs=CRS)
    with pytest.raises(InputError, match=r"one\.nc: rain\."):
        read(netcdf(tmp_path / "one.nc", rain=1), layer="heat", crs=CRS)


@pytest.mark.parametrize(
    ("attributes", "gap"),
    [
        ({"_FillValue": -1, "missing_value": -77}, -77),
        ({"missing_value": [-1, -77]}, -77),
        ({"valid_min": 0}, -77),
        ({"valid_max": 100}, 777),
    ],
)
def test_every_attribute_of_netcdf_that_marks_gaps(tmp_path, attributes, gap):
    missing = np.indices(SHAPE)[1] < 3
    attributes |= {"scale_factor": 1}
    path = netcdf(tmp_path / "a.nc", attributes, rain=np.where(missing, gap, 25))
    np.testing.assert_allclose(read(path, crs=CRS), np.where(missing, np.nan, 25))


def test_a_geotiff_that_keeps_its_marker_only_as_a_tag(tmp_path):
    missing = np.indices(SHAPE)[1] < 3
    path = write_raster(tmp_path / "a.tif", np.where(missing, -3000, 5).astype("i2"), CELLS)
    with rasterio.open(path, "r+") as raster:
        raster.update_tags(1, _FillValue="-3000")
    np.testing.assert_allclose(read(path), np.where(missing, np.nan, 5))


def test_a_table_of_a_geopackage_is_chosen_by_layer(tmp_path):
    for table, value in (("T1", 1), ("T2", 2)):
        plain = write_raster(tmp_path / "a.tif", np.full(SHAPE, value, "f4"), CELLS)
        options = {"raster_table": table, "append_subdataset": "yes"}
        rasterio.shutil.copy(plain, tmp_path / "a.gpkg", "GPKG", **options)
    np.testing.assert_allclose(read(tmp_path / "a.gpkg", layer="T2"), 2)


@pytest.mark.parametrize("kept", [0.6, 0.95])
@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("b.tif", "GTiff", {}),
        ("b.tif", "COG", {}),
        ("b.nc", "netCDF", {}),
        ("b.nc", "netCDF", {"format": "NC4"}),
        ("b.dat", "ENVI", {}),
        ("b.bil", "EHdr", {}),
        ("b.img", "HFA", {}),
        ("b.asc", "AAIGrid", {}),
        ("b.png", "PNG", {}),
        ("b.jpg", "JPEG", {}),
        ("b.jp2", "JP2OpenJPEG", {}),
        ("b.sdat", "SAGA", {}),
        ("b.grd", "RRASTER", {}),
    ],
)
def test_a_file_cut_short_is_an_error(tmp_path, name, driver, options, kept):
    values = np.random.default_rng(0).integers(1, 200, (240, 400), "u1")
    plain = write_raster(tmp_path / "a.tif", values, north_up(X, Y + 1200, 5), nodata=0)
    for folder in ("whole", "cut"):
        (tmp_path / folder).mkdir()
        rasterio.shutil.copy(plain, path := tmp_path / folder / name, driver, **options)
    assert read(tmp_path / "whole" / name).sum() == pytest.approx(values.sum(), rel=0.05)
    data = path.with_suffix(".gri") if driver == "RRASTER" else path
    data.write_bytes(data.read_bytes()[: int(kept * data.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read(path)


def test_a_geotiff_that_lost_only_its_scale_or_mask_is_an_error(tmp_path):
    scaled = packed(tmp_path / "a.tif", [100], [0.5], [5])
    masked = write_raster(tmp_path / "b.tif", np.ones(SHAPE, "u1"), CELLS)
    with rasterio.open(masked, "r+") as raster:
        raster.write_mask(np.indices(SHAPE)[0] != 2)
    for path in (scaled, masked):
        path.write_bytes(path.read_bytes()[:-60])
        with pytest.raises(InputError, match=rf"{path.name} is damaged"):
            read(path)


@pytest.mark.parametrize("composite", ["median", "mean", "max", "min", "sum"])
@pytest.mark.parametrize("kind", ["raster", "count"])
def test_scenes_of_different_extents_are_combined_pixel_by_pixel(tmp_path, kind, composite):
    random, paths = np.random.default_rng(0), []
    dates = np.full((6, 24, 40), np.nan)
    extents = [
        (3, 20, 5, 31),
        (0, 24, 0, 40),
        (0, 24, 0, 40),
        (7, 24, 0, 23),
        (0, 15, 11, 40),
        (1, 22, 2, 39),
    ]
    for date, (top, bottom, left, right) in enumerate(extents):
        values = random.lognormal(size=(bottom - top, right - left))
        values[(random.random(values.shape) < 0.2) & (date != 1)] = np.nan
        dates[date, top:bottom, left:right] = values
        corner = north_up(X + 50 * left, Y + 1200 - 50 * top, 50)
        paths.append(write_raster(tmp_path / f"{date}.tif", values, corner))
    pixels = getattr(np, f"nan{composite}")(dates, axis=0).reshape(12, 2, 20, 2)
    expected = pixels.sum(axis=(1, 3)) / (4 if kind == "raster" else 1)
    np.testing.assert_allclose(build(kind, paths, composite=composite).values, expected, rtol=1e-6)


@pytest.mark.parametrize("of_bands", [True, False])
def test_an_index_takes_the_median_of_scenes_of_different_extents(tmp_path, of_bands):
    paths = [
        str(write_raster(tmp_path / f"{n}.tif", np.full((12 + n, 20), value, "f4"), CELLS))
        for n, value in enumerate([1, 2, 90])
    ]
    median = {"composite": "median"}
    bands = {name: {"path": paths[::step]} | median for name, step in (("a", 1), ("b", -1))}
    settings = {"kind": "bands", "bands": bands, "formula": "a * b"} | ({} if of_bands else median)
    grid = Grid(CRS, X, Y + 1200, 2000, 1200, [100], 32, [[0]])
    np.testing.assert_allclose(draw_bands(BandsCovariate(**settings), grid).render(0), 4)


def test_a_median_spans_projections_and_pixel_sizes(tmp_path):
    def even(name, per_hectare, size, kind):
        value = per_hectare * (size / 100) ** 2 if kind == "count" else per_hectare
        corner = north_up(X - 2 * size, Y + 2000, size)
        return write_raster(tmp_path / name, np.full((99, 99), value, "f4"), corner)

    counts = [even(f"{size}.tif", n, size, "count") for n, size in [(1, 50), (2, 200), (90, 70)]]
    np.testing.assert_allclose(build("count", counts, composite="median").values, 2, rtol=1e-6)
    world = np.full((18, 36), 2, "f4")
    paths = [even(f"{size}.tif", n, size, "raster") for n, size in [(1, 50), (90, 70)]]
    paths.append(write_raster(tmp_path / "w.tif", world, north_up(0, 90, 10), "EPSG:4326"))
    np.testing.assert_allclose(build("raster", paths, composite="median").values, 2, rtol=1e-6)


def test_an_islands_pixels_are_measured_on_the_island(tmp_path):
    corner = north_up(340_000, 7_660_000, 100)
    path = write_raster(tmp_path / "a.tif", np.ones(SHAPE), corner, "EPSG:32740")
    study = Frame("+proj=laea +lat_0=13 +lon_0=-3 +datum=WGS84", -6e6, 4e6, 1000, 8000, 12_200)
    (scene,) = open_scenes(Source(path=str(path)), study)
    assert scene.pixel_metres(study) == pytest.approx(100, rel=1e-3)


def test_a_raster_in_memory_is_read_afresh():
    path = "/vsimem/test_raster_metadata.tif"
    spec = Source.model_construct(path=[path])
    for value in (1, 2):
        write_raster(path, np.full(SHAPE, value, "f4"), CELLS)
        np.testing.assert_allclose(levels(open_scenes(spec, FRAME), FRAME), value)
    rasterio.shutil.delete(path)
