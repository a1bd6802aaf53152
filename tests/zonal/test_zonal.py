"""Totals over polygons, against intersections of shapes."""

import doctest
import io
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from builders.geodata import (
    CRS,
    X,
    Y,
    box,
    cells_of,
    overlap_areas,
    placed,
    read_band,
    write_features,
)
from builders.studies import prepare_units
from builders.towns import random_town

from censusgrid.census import polygons
from censusgrid.cli import main
from censusgrid.config.outputs import Variable
from censusgrid.errors import InputError
from censusgrid.io import geoparquet as outlines
from censusgrid.io.contents import Contents
from censusgrid.io.geoparquet import dissolved, write_outline
from censusgrid.results import open_grids
from censusgrid.zonal import sums, totals
from censusgrid.zonal.totals import zonal_totals


def publish(prepared):
    """The paths of the grids of 2020, in a folder like a run's."""
    paths, results = prepared.write("areal")[2020], prepared.folder / "results"
    year = prepared.years[2020]
    outline = dissolved(year.polygons.shapes)
    write_outline(outline, year.partition.grid.crs, results / "outlines/2020.parquet")
    Contents(
        "town", Variable.population().model_dump(), ["areal"], [2020], list(paths), {}, {}
    ).save(results / "study.json")
    return paths


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return random_town(tmp_path_factory.mktemp("town"), methods=["areal"], covariates={})


@pytest.fixture(scope="module")
def grids(town):
    return publish(town.prepare())


@pytest.fixture
def pair(tmp_path):
    """90 people on a cell and a half, and 40 on the rest of that cell and a third of the next."""
    shapes = [box(0, 0, 150, 100), box(150, 0, 230, 100)]
    return publish(prepare_units(tmp_path, shapes, counts=[90, 40]))[100]


@pytest.fixture
def zonal(tmp_path, capsys):
    def run(grid, shapes, *options, columns=None, name="areas.gpkg", **stored):
        path = write_features(tmp_path / name, shapes, columns, **stored)
        main(["zonal", str(grid), str(path), *map(str, options)])
        run.printed = capsys.readouterr()
        return pd.read_csv(io.StringIO(run.printed.out)) if run.printed.out else None

    return run


@pytest.mark.parametrize(("size", "small_steps"), [(100, False), (100, True), (1000, False)])
def test_overlapping_polygons_match_intersections(
    town, grids, zonal, monkeypatch, size, small_steps
):
    if small_steps:
        for name, value in {"WINDOW_CELLS": 25, "BATCH_CELLS": 99}.items():
            monkeypatch.setattr(sums, f"_{name}", value)
        monkeypatch.setattr(polygons, "_FEW_SHAPES", 1)
        monkeypatch.setattr(polygons, "_OVERLAY_VERTICES", 0)
    random = np.random.default_rng(0)
    centres = placed(shapely.points(random.uniform(-600, (4900, 3700), (40, 2))))
    discs = shapely.buffer(centres, random.uniform(20, 900, 40), quad_segs=3)
    discs[:8] = shapely.difference(discs[:8], shapely.buffer(centres[:8], 15))
    table = zonal(grids[size], discs)

    study = shapely.union_all(town.streets[2020].geometry)
    people = read_band(grids[size])
    parts = shapely.intersection(cells_of(grids[size])[people > 0], study)
    density = people[people > 0] / shapely.area(parts)
    expected = [overlap_areas(parts, disc) @ density for disc in discs]
    covered = overlap_areas(discs, study) / shapely.area(discs)
    assert {0, 1} < set(covered.round(6))
    np.testing.assert_allclose(table.population, np.where(covered, expected, np.nan), rtol=1e-6)
    np.testing.assert_allclose(table.share_covered, covered, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.shp", 25832), ("a.parquet", 3857), ("a.fgb", 2154)]
)
def test_polygons_that_cover_the_study_add_up_to_its_total(town, grids, zonal, name, crs):
    strips = [box(left, -500, left + 730, 4000) for left in range(-200, 5000, 730)]
    table = zonal(grids[500], strips, name=name, stored_in=crs)
    assert table.population.sum() == pytest.approx(town.streets[2020].people.sum(), rel=1e-6)


def test_a_case_worked_by_hand(pair, zonal):
    bow_tie = placed(shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)]))
    shapes = [box(215, 0, 275, 100), bow_tie, box(240, 0, 300, 100), None, bow_tie.centroid]
    table = zonal(pair, shapes)
    np.testing.assert_allclose(table.population, [7.5, 30, np.nan, np.nan, np.nan], rtol=1e-6)
    np.testing.assert_allclose(table.share_covered, [0.25, 1, 0, np.nan, np.nan])
    assert [line[-2] for line in zonal.printed.err.splitlines()] == ["1", "2", "1", "1"]


def test_a_polygon_with_arcs(pair, tmp_path, capsys):
    ring = f"{X + 10} {Y + 50}, {X + 90} {Y + 50}, {X + 10} {Y + 50}"
    (path := tmp_path / "disc.csv").write_text(f'n,WKT\n1,"CURVEPOLYGON(CIRCULARSTRING({ring}))"\n')
    main(["zonal", str(pair), str(path), "--crs", CRS])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.population[0] == pytest.approx(60 * np.pi * 0.4**2, rel=0.002)


def test_polygons_of_the_whole_world_and_of_its_far_side(town, grids, zonal):
    shapes = shapely.box([-180, -175, 0], [-90, -60, 0], [180, -165, 90], [90, -45, 90])
    table, total = zonal(grids[1000], shapes, crs=4326), town.streets[2020].people.sum()
    np.testing.assert_allclose(table.population, [total, np.nan, total], rtol=1e-6)
    earth = 5.1e14
    study = town.streets[2020].area.sum()
    np.testing.assert_allclose(table.share_covered, [study / earth, 0, 8 * study / earth], 0.02)


def test_a_study_across_180_degrees(tmp_path, zonal):
    crs = "+proj=laea +lat_0=-17 +lon_0=180 +datum=WGS84"
    grid = publish(prepare_units(tmp_path, [shapely.box(-300, 0, 100, 100)], crs=crs))[100]
    shapes = shapely.box([179, -180, 179, 179], -18, [180, -179, -179, 181], -16)
    np.testing.assert_allclose(zonal(grid, shapes, crs=4326).population, [75, 25, 100, 100], 1e-5)


def test_every_band_is_summed_and_can_be_opened(pair, zonal, tmp_path):
    with rasterio.open(pair) as raster:
        profile, tags, total = raster.profile | {"count": 2}, raster.tags(), raster.read(1)
    with rasterio.open(pair, "w", **profile) as raster:
        raster.write(np.stack([total, total / 4]))
        raster.update_tags(**tags | {"counts": "interpolated", "counts_from": "2010, 2030"})
        raster.descriptions = "population per cell", "sex: female"
    table = zonal(pair, [box(0, 0, 50, 100)])
    assert table.iloc[0].to_dict() == {"population": 30, "sex: female": 7.5, "share_covered": 1}
    assert "interpolated" in zonal.printed.err
    women = open_grids(tmp_path, band="sex: female")
    assert (women.sum().item(), women.counts.item()) == (pytest.approx(32.5), "interpolated")


def test_attributes_are_kept_and_stay_text(pair, zonal, tmp_path):
    columns = {
        "name": ["=1+1", "南京"],
        "code": ["007", None],
        "key": pd.array([123456789012345, None], "Int64"),
        "Population": [-0.1234567890123456, 2.5],
    }
    shapes = [box(0, 0, 100, 100)] * 2
    zonal(pair, shapes, columns=columns)
    assert zonal.printed.out.splitlines() == [
        "name,code,key,Population,grid_population,share_covered",
        "'=1+1,007,123456789012345,-0.1234567890123456,60,1",
        "南京,,,2.5,60,1",
    ]
    printed = zonal.printed.out
    zonal(pair, shapes, "-o", tmp_path / "out.csv", columns=columns)
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == printed

    for _ in range(2):
        given = columns | {"fid": [1, 1]}
        zonal(
            pair, shapes, "-o", tmp_path / "o.gpkg", columns=given, name="a.parquet", stored_in=4326
        )
    written = gpd.read_file(tmp_path / "o.gpkg")
    assert written.geometry.equals(gpd.read_parquet(tmp_path / "a.parquet").geometry)
    assert list(written) == [*given, "grid_population", "share_covered", "geometry"]
    assert list(written.name) == columns["name"]


def test_no_input_or_other_data_is_overwritten(pair, zonal, tmp_path):
    shapes = [box(0, 0, 100, 100)]
    (tmp_path / "link.gpkg").symlink_to(tmp_path / "areas.gpkg")
    before = (tmp_path / "units.gpkg").read_bytes()
    for name, complaint in [("link.gpkg", "an input"), ("units.gpkg", "lost"), ("a.xls", "csv")]:
        with pytest.raises(SystemExit, match=complaint):
            zonal(pair, shapes, "-o", tmp_path / name)
    assert (tmp_path / "units.gpkg").read_bytes() == before


def test_unclear_polygons_are_refused_with_the_fix(pair, zonal):
    zonal(pair, [box(0, 0, 100, 100)], layer="first")
    with pytest.raises(SystemExit, match=r"`--layer`.*first, second"):
        zonal(pair, [box(0, 0, 50, 100)], layer="second")
    assert (
        zonal(pair, [box(0, 0, 50, 100)], "--layer", "second", layer="second").population[0] == 30
    )
    with pytest.raises(SystemExit, match="no polygons"):
        zonal(pair, [box(0, 0, 50, 100).centroid], name="points.gpkg")
    with pytest.raises(SystemExit, match="`--encoding`: 'nope'"):
        zonal(pair, [box(0, 0, 50, 100)], "--encoding", "nope", name="a.shp")


def test_a_feature_that_cannot_be_parsed_is_not_lost_in_silence(pair, tmp_path):
    path = write_features(tmp_path / "areas.geojson", [box(0, 0, 50, 100), box(50, 0, 99, 100)])
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(SystemExit, match="2 features, of which only 1"):
        main(["zonal", str(pair), str(path)])


@pytest.mark.parametrize("band", ["population per km², uncorrected", "difference", "intercept"])
def test_a_raster_of_the_run_that_holds_no_counts_is_refused(pair, zonal, band):
    with rasterio.open(pair, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.descriptions = [band]
    with pytest.raises(SystemExit, match="not a grid of counts"):
        zonal(pair, [box(0, 0, 50, 100)])


def test_a_grid_needs_its_own_outline(pair, zonal, tmp_path, tmp_path_factory):
    shapes, alone = [box(215, 0, 275, 100)], shutil.copy(pair, tmp_path_factory.mktemp("alone"))
    with pytest.raises(SystemExit, match="without its outline"):
        zonal(alone, shapes)
    for outline in ("results/outlines/2020.parquet", "units.gpkg"):
        table = zonal(alone, shapes, "--outline", tmp_path / outline)
        assert table.population[0] == pytest.approx(7.5)
    for other in (box(0, 0, 200, 100), box(0, 0, 230, 150)):
        write_outline(np.array([other]), CRS, tmp_path / "results/outlines/2020.parquet")
        with pytest.raises(SystemExit, match="not from one run"):
            zonal(pair, shapes)
    Contents("town", {}, ["blend"], [2020], [200, 100], {}, {}).save(
        tmp_path / "results/study.json"
    )
    with pytest.raises(SystemExit, match="earlier run"):
        zonal(pair, shapes)


@pytest.mark.parametrize("short_cut_fails", [False, True])
def test_the_outline_is_the_union_of_the_units(town, monkeypatch, short_cut_fails):
    if short_cut_fails:
        monkeypatch.setattr(outlines, "_unshared_edges", lambda units: shapely.boundary(units[:3]))
    ring = shapely.difference(box(9000, 0, 9900, 900), box(9100, 100, 9800, 800))
    # An island in a lake, one that meets the shore along part of an edge, and one at a corner.
    extra = [ring, box(9300, 300, 9400, 400), box(9100, 200, 9150, 250), box(9900, 900, 9950, 950)]
    units = np.append(town.streets[2020].geometry.to_numpy()[1:], [*extra, shapely.Polygon()])
    outline = shapely.multipolygons(dissolved(units))
    assert outline.is_valid
    assert shapely.symmetric_difference(outline, shapely.union_all(units)).area < 1e-3


@pytest.mark.parametrize("name", ["areas.gpkg", "areas.parquet"])
def test_a_long_id_beside_a_gap_keeps_its_digits(pair, zonal, name):
    columns = {"parcel": pd.array([2**60 + 1, None], "Int64")}
    zonal(pair, [box(0, 0, 100, 100)] * 2, columns=columns, name=name)
    assert [row.split(",")[0] for row in zonal.printed.out.split()[1:]] == [str(2**60 + 1), ""]


def test_a_missing_outline_names_the_target_that_writes_it(pair, zonal, tmp_path):
    for lost in ("outlines/2020.parquet", "study.json"):
        (tmp_path / "results" / lost).unlink()
        with pytest.raises(SystemExit, match="un the target `grids`"):
            zonal(pair, [box(0, 0, 50, 100)])


def test_lists_are_written_as_text(pair, zonal, tmp_path):
    shapes, columns = [box(0, 0, 100, 100)] * 2, {"uses": [["lake", "park"], None]}
    assert zonal(pair, shapes, columns=columns, name="a.parquet").uses[0] == "lake, park"
    zonal(pair, shapes, "-o", tmp_path / "o.gpkg", columns=columns, name="a.parquet")
    assert gpd.read_file(tmp_path / "o.gpkg").uses[0] == "lake, park"


def test_the_example_in_the_docstring():
    assert doctest.testmod(totals) == (0, 6)


@pytest.fixture
def areas():
    shapes = [box(215, 0, 275, 100), box(0, 0, 50, 100), box(900, 0, 950, 100)]
    columns = {"population": [1, 2, 3], "tags": [["a"], [], None]}
    return gpd.GeoDataFrame(columns, index=[7, 7, 2], geometry=shapes, crs=CRS).to_crs(4326)


@pytest.mark.parametrize("outline", ["file", "path", "bundle", "text", "argument"])
def test_the_library_gives_the_polygons_back_with_their_totals(pair, areas, tmp_path, outline):
    grid, given, before = open_grids(tmp_path), None, areas.copy()
    bundle = shutil.make_archive(tmp_path / "bundle", "zip", tmp_path / "results")
    held = {
        "path": f"{tmp_path}/results/outlines/2020.parquet",
        "bundle": f"/vsizip/{{{bundle}}}/outlines/2020.parquet",
    }
    if outline in held:
        grid = grid.assign_coords(outline=("year", [held[outline]]))
    elif outline == "text":
        grid = grid.assign_coords(outline=((), 0, {"wkt": box(0, 0, 230, 100).wkt}))
    elif outline == "argument":
        given = gpd.read_file(tmp_path / "units.gpkg")
    result = zonal_totals(pair if outline == "file" else grid, areas, outline=given)
    np.testing.assert_allclose(result.population, [7.5, 30, np.nan], rtol=1e-4)
    np.testing.assert_allclose(result.share_covered, [0.25, 1, 0], atol=1e-4)
    pd.testing.assert_frame_equal(result[["tags", "geometry"]], before[["tags", "geometry"]])
    pd.testing.assert_frame_equal(areas, before)
    assert (len(result.attrs["notes"]), areas.attrs) == (2, {})


@pytest.fixture
def array():
    cells = {"year": [2010, 2020], "y": [Y + 50, Y + 150], "x": [X + 50, X + 150]}
    values = [[[1, 2], [4, -9]], [[10, 20], [40, 80]]]
    return xr.DataArray(values, cells, name="people").rio.write_crs(CRS).rio.write_nodata(-9)


def test_each_year_of_any_array_gets_its_columns(array, tmp_path):
    path = write_features(tmp_path / "a.gpkg", [box(0, 100, 150, 200), box(100, 100, 200, 200)])
    result = zonal_totals(array.transpose("x", "year", "y"), path)
    np.testing.assert_allclose(result[["people_2010", "people_2020"]], [[4, 80], [np.nan, 80]])
    np.testing.assert_allclose(result.share_covered_2010, [2 / 3, 0], rtol=1e-5)
    assert result.geometry.name == "geometry"
    assert list(zonal_totals(array.sel(year=2020), path).people) == [80, 80]


def test_wrong_arguments_are_named_with_the_remedy(array, areas):
    for grid, shapes, complaint in [
        (array.values, areas, "`grid` must be an xarray.DataArray or a path, not ndarray"),
        (array.to_dataset(), areas, "one of its variables"),
        (array.rename(year="band"), areas, "dimensions band, y, x"),
        (array.drop_vars("spatial_ref"), areas, "write_crs"),
        (array.rio.write_crs(4326), areas, "not in metres"),
        (array.assign_coords(x=[0, 30]), areas, "square cells"),
        ("nowhere.tif", areas, "does not exist"),
        (array, "nowhere.gpkg", "does not exist"),
        (array, areas.geometry, "`polygons` must be a GeoDataFrame or a path, not GeoSeries"),
        (array, areas.set_crs(None, allow_override=True), "`polygons` has no coord.*set_crs"),
        (array, areas[:0], "`polygons` has no rows"),
        (array, areas.set_geometry(areas.boundary), "`polygons` holds no polygons"),
    ]:
        with pytest.raises(InputError, match=complaint):
            zonal_totals(grid, shapes)
