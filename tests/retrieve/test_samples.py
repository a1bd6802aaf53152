"""Real files of the outside products give the values that were read from them by other means."""

import csv
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from loopback import as_json
from rasterio.windows import Window

from censusgrid.census.lattice import lay_grid
from censusgrid.config.catalogue import load_catalogue
from censusgrid.config.census import GridSettings
from censusgrid.config.covariates import module_of
from censusgrid.config.sources import Source
from censusgrid.config.study import Study
from censusgrid.core.grid import Frame
from censusgrid.download.area import Area, tiles_under
from censusgrid.download.cache import Cache
from censusgrid.download.cropping import obtain_window
from censusgrid.download.files import Remote
from censusgrid.download.stac import Item, chosen, search
from censusgrid.download.web import Link
from censusgrid.errors import InputError
from censusgrid.io.osm import write_themes
from censusgrid.io.rasters import open_scenes
from censusgrid.io.vectors import read_batches

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
FORMATS = SHARED / "formats"
PBF, SHAPEFILES = "osm/*.pbf", "osm/*.zip"
CENSUS = {"boundaries": "a.gpkg", "levels": [{"name": "a", "id": "a", "counts": {"value": "n"}}]}

pytestmark = pytest.mark.skipif(not FORMATS.is_dir(), reason="the samples are not in ../shared")


def covariate(path, **settings):
    settings = {"census": CENSUS, "covariates": {"it": {"path": path, **settings}}}
    return Study.model_validate(settings, context={"folder": FORMATS}).covariates["it"]


def scenes(spec, place):
    return open_scenes(spec, Frame("EPSG:4326", place[0] - 1, place[1] + 1, 2, 1, 1))


def pixels(spec, place):
    (scene,) = scenes(spec, place)
    return scene.read(Window(0, 0, *reversed(scene.shape))).astype(np.float64)


def valid(values):
    return int(np.isfinite(values).sum())


def rows(path, layer=None):
    source = Source.model_validate({"path": path, "layer": layer}, context={"folder": FORMATS})
    return pd.concat(read_batches(source.path, source))


def rendered(spec, grid):
    renderer = getattr(import_module(module_of(spec)), f"draw_{spec.kind}")(spec, grid)
    (window,) = grid.windows
    return dict(zip(renderer.names, renderer.render(window), strict=True))


def grid_over(box, crs, metres):
    return lay_grid(np.array([shapely.box(*box)]), crs, GridSettings(resolutions=[metres]))


def test_modis_vegetation():
    pytest.importorskip("pyhdf")
    place, path = (10.5, 49.7), "modis/MOD13A2*"
    unmasked = covariate(path, source="modis_ndvi", quality=None)
    ndvi = pixels(unmasked, place)
    assert ndvi.shape == (185, 219)
    assert ndvi[100, 100] == pytest.approx(0.6699)
    assert np.nanmean(ndvi) == pytest.approx(0.783028, abs=5e-7)
    np.testing.assert_equal(pixels(covariate(path, kind="raster", layer="NDVI"), place), ndvi)
    (scene,) = scenes(unmasked, place)
    assert scene.transform @ (0, 0) == pytest.approx((670117.907, 5608858.446), abs=1e-3)
    flags = pixels(covariate(path, kind="raster", layer="pixel reliability"), place)
    assert [(flags == flag).sum() for flag in (0, 1, 3)] == [21880, 18229, 406]
    assert valid(pixels(covariate(path, source="modis_ndvi"), place)) == 21880 + 18229
    with pytest.raises(InputError, match=r"Set `layer` to one of .*16 days NDVI"):
        scenes(covariate(path, source="modis_evi"), place)


def test_modis_temperature():
    pytest.importorskip("pyhdf")
    place, path = (-37, -5), "modis/MOD11A1*"
    spec = covariate(path, source="modis_lst_day")
    kelvin = pixels(spec, place) + 273.15
    assert kelvin[600, 100] == pytest.approx(317.10)
    assert (valid(kelvin), np.nanmean(kelvin)) == pytest.approx((333_829, 312.552), abs=1e-3)
    best = {"layer": "QC_Day", "bits": 3, "keep": 0}
    assert valid(pixels(covariate(path, source="modis_lst_day", quality=best), place)) == 251_784
    night = pixels(covariate(path, source="modis_lst_night"), place) + 273.15
    assert (valid(night), np.nanmean(night)) == pytest.approx((224_088, 293.264), abs=1e-3)
    (scene,) = scenes(spec, place)
    assert scene.read(Window(100, 600, 3, 2))[0, 0] == pytest.approx(317.10 - 273.15)


def test_elevation():
    tiles = scenes(covariate("dem/*angeles*", source="copernicus_dem_30"), (-118, 34))
    left, top = min(each.transform.c for each in tiles), max(each.transform.f for each in tiles)
    mosaic = np.full((381, 381), np.nan)
    for tile in tiles:
        column, row = (
            round(3600 * each) for each in (tile.transform.c - left, top - tile.transform.f)
        )
        height, width = tile.shape
        mosaic[row : row + height, column : column + width] = tile.read(Window(0, 0, width, height))
    figures = mosaic.mean(), mosaic.min(), mosaic.max()
    assert figures == pytest.approx((148.747, 40.517, 421.762), abs=1e-3)
    north = pixels(covariate("dem/*fairbanks*", source="copernicus_dem_30"), (-147.7, 64.8))
    assert (*north.shape, north.mean()) == pytest.approx((381, 201, 135.367), abs=1e-3)


def test_geoparquet():
    tiles = rows("dem/*.parquet")
    assert (len(tiles), *tiles.total_bounds) == pytest.approx((25, 43, 38, 51, 42), abs=1e-3)


def test_worldcover_locally_and_by_range_requests(server):
    spec = covariate("landcover/ESA*", source="worldcover")

    def value(spec, place):
        (scene,) = scenes(spec, place)
        return scene.read(Window(*map(int, ~scene.transform @ place), 1, 1)).item()

    places = [(6.7321, 0.3381), (6.6, 0.25), (6.9, 0.3), (7.5, 2.5)]
    np.testing.assert_equal([value(spec, place) for place in places], [50, 10, 80, np.nan])

    data = Path(spec.path[0]).read_bytes()
    remote = Remote(Link(server.serve("/tile.tif", data)), "tile.tif", ranges=True)
    area = Area([(6.55, 0.2, 6.95, 0.35)], np.empty((0, 2)))
    window = covariate(obtain_window(remote, area, Cache.from_environment()).path, kind="classes")
    assert [value(window, place) for place in places[:3]] == [50, 10, 80]
    assert sum(request.sent for request in server.requests) < len(data) / 2


def test_glad_and_its_legend():
    spec = covariate("landcover/GLAD*.tif", source="glad")
    cover = pixels(spec, (-75, 35))
    counts = (cover == 250).sum(), (cover == 244).sum(), np.isnan(cover).sum()
    assert counts == (12_330, 10_957, 167_648)
    with (FORMATS / "landcover/GLAD_GLCLU_classes.csv").open() as file:
        legend = {row["value"]: row for row in csv.DictReader(file)}
    assert len(legend) == 111
    assert {value for each in spec.classes.values() for value in each} >= set(legend) - {"255"}
    assert {legend[value]["class"] for value in spec.classes["forest"]} == {"Tree cover"}


def test_other_land_cover():
    ocean = pixels(covariate("landcover/C3S*", source="esa_cci"), (-175, 85))
    assert ocean.shape == (4050, 4050)
    assert (ocean == 210).all()
    zion = pixels(covariate("landcover/nlcd*", source="nlcd"), (-113, 37.3))
    assert ((zion == 42).sum(), (zion == 23).sum()) == (564_668, 195)


def test_lights():
    dmsp = pixels(covariate("lights/*DMSP*", source="dmsp"), (6.6, 0.3))
    assert (valid(dmsp), np.nansum(dmsp), np.nanmax(dmsp)) == (1178, 590, 16)
    month = pixels(covariate("lights/*VIIRS*", source="eog_vnl"), (6.6, 0.3))
    figures = valid(month), np.nanmin(month), np.nanmax(month), np.nansum(month)
    assert figures == pytest.approx((4681, -0.15, 14.94, 1074.42), abs=0.005)
    year = pixels(covariate("lights/belgium*", source="eog_vnl"), (4.5, 50.5))
    assert (valid(year), np.nanmax(year)) == pytest.approx((63_548, 338.36), abs=0.005)


@pytest.mark.parametrize(
    ("path", "source", "place", "total"),
    [
        ("ghsl/*BUILT_S.tif", "ghsl_built_surface", (4.5, 50.5), 2_670_267_030),
        ("ghsl/*POP.tif", "ghs_pop", (4.5, 50.5), 20_602_095.72),
        ("worldpop/*2010*", "worldpop_1km", (-71.6, 18.6), 25_926.946),
        ("worldpop/*2020*", "worldpop_1km", (-71.6, 18.6), 26_256.873),
    ],
)
def test_totals_as_read_and_as_regridded(path, source, place, total):
    spec = covariate(path, source=source)
    assert np.nansum(pixels(spec, place)) == pytest.approx(total, abs=0.005)
    crs = f"+proj=laea +lon_0={place[0]} +lat_0={place[1]} +datum=WGS84"
    (cells,) = rendered(spec, grid_over((-3e5, -3e5, 3e5, 3e5), crs, 2000)).values()
    assert np.nansum(cells) == pytest.approx(total, rel=1e-6)


def test_the_ghsl_lattice_matches_its_index():
    tiling = load_catalogue({}).products["ghs_pop"].route.tiling
    index, projection = pd.read_csv(FORMATS / "ghsl/ghsl_tiles.csv"), pyproj.Proj("ESRI:54009")
    assert len(index) == 375
    for tile in index.itertuples():
        # Of a tile at the map's edge, only the corner towards the middle is on Earth.
        x = min(tile.left + 100, tile.right - 100, key=abs)
        y = min(tile.bottom + 100, tile.top - 100, key=abs)
        place = projection(x, y, inverse=True)
        area = Area([(*place, place[0] + 1e-6, place[1] + 1e-6)], np.empty((0, 2)))
        assert ["R{row}_C{column}".format(**each) for each in tiles_under(area, tiling)] == [
            tile.tile_id
        ]


def test_openstreetmap_counts():
    assert len(rows(PBF, "roads")) == rows(PBF, "lines")["highway"].count() == 6660
    # One of the 4,557 is tagged `building=no`.
    assert len(rows(PBF, "buildings")) == 4557 - 1
    assert rows(PBF, "points")["amenity"].count() == 362
    layers = ["roads", "buildings", "gis_osm_pois_free_1", "gis_osm_pois_a_free_1"]
    assert [len(rows(SHAPEFILES, layer)) for layer in layers] == [6665, 4558, 455, 426]
    with pytest.raises(InputError, match="Set `layer`") as failure:
        rows(SHAPEFILES)
    assert str(failure.value).count("gis_osm_") == 18


@pytest.mark.parametrize(
    ("source", "layers"),
    [
        ("osm_roads", None),
        ("osm_railways", None),
        ("osm_buildings", None),
        ("osm_water", None),
        ("osm_stops", None),
        ("osm_pois", ["food", "education", "health"]),
    ],
)
def test_the_two_forms_of_rutland_match(source, layers):
    """They are four weeks apart, and the shapefiles leave out rarer points of interest."""
    grid = grid_over((480_000, 292_000, 506_000, 319_000), "EPSG:27700", 200)
    first, second = (rendered(covariate(path, source=source), grid) for path in (PBF, SHAPEFILES))
    for name in layers or first:
        difference = np.abs(first[name] - second[name]).sum() / first[name].sum()
        assert difference < 0.01, name


def test_the_shops_of_the_shapefiles_are_those_of_the_kinds_that_geofabrik_lists():
    tagged = pd.concat(rows(PBF, layer) for layer in ("points", "multipolygons"))
    tagged = tagged[tagged["shop"].notna()]
    listed = pd.concat(rows(SHAPEFILES, f"gis_osm_{name}_free_1") for name in ("pois", "pois_a"))
    shared = (
        tagged["osm_id"]
        .fillna(tagged["osm_way_id"])
        .isin(listed["osm_id"][listed["code"] // 100 == 25])
    )
    assert (rows(SHAPEFILES, "pois")["fclass"] == "shop").sum() == shared.sum() == 119
    # Four of the 204 count as post offices, and six are vacant.
    assert (rows(PBF, "pois")["fclass"] == "shop").sum() == len(tagged) - 4 - 6


def test_corine_ranks_and_codes_fall_in_the_same_classes():
    path = SHARED / "cases/flanders/corine_2018_100m_north.tif"
    spec, legend = (
        covariate(path, source="corine"),
        pd.read_csv(path.with_name("corine_legend.csv")),
    )
    layer = {int(value): name for name, each in spec.classes.items() for value in each}
    legend = legend[legend["value"] <= 44]
    assert [layer[rank] for rank in legend["value"]] == [layer[code] for code in legend["code"]]
    assert len(legend) == 44
    with rasterio.open(path) as raster:
        window = Window(raster.width // 2, raster.height // 2, 100, 100)
        ranks, crs = raster.read(1, window=window), raster.crs.to_wkt()
        box = raster.window_bounds(window)
    shares = rendered(spec, grid_over(box, crs, 100))
    assert np.nansum(shares["discontinuous_urban"]) == pytest.approx((ranks == 2).sum(), rel=0.03)
    assert (ranks == 2).sum() > 100


def test_a_downloaded_extract_is_cut_to_the_study(tmp_path):
    write_themes(next(FORMATS.glob(PBF)), [(-0.75, 52.65, -0.7, 52.7)], tmp_path)
    for theme in ("roads", "water", "railways"):
        whole, part = rows(PBF, theme), rows(tmp_path / f"{theme}-*")
        assert 0 < len(part) == whole.intersects(shapely.box(-0.75, 52.65, -0.7, 52.7)).sum()


def items(name):
    answer = json.loads((FORMATS / f"stac/{name}.json").read_bytes())
    features = answer if isinstance(answer, list) else answer.get("features", [answer])
    return [Item.of(feature, "https://stac.invalid/items/one.json") for feature in features]


def test_stac_items():
    products = load_catalogue({}).products
    (terra,) = items("pc_modis-13A1-061")
    assert (terra.id, terra.year) == ("MOD13A1.A2025049.h35v10.061.2025070114721", 2025)
    for name in ("modis_ndvi", "modis_evi", "modis_nir"):
        assert chosen([terra], products[name].route, 2025) == [terra]
        assert set(products[name].route.assets) < set(terra.assets)
    for aqua in (*items("pc_modis-11A1-061"), *items("pc_modis-11A2-061")):
        for name in ("modis_lst_day", "modis_lst_night"):
            assert not chosen([aqua], products[name].route, 2025)
            assert set(products[name].route.assets) < set(aqua.assets)
    cover = items("pc_io-lulc-annual-v02")
    assert (len(cover), cover[0].id, cover[0].year) == (4, "60W-2023", 2023)
    assert products["io_lulc"].route.assets[0] in cover[0].assets
    (cci,) = items("example_esa-cci-lc")
    assert cci.assets[products["esa_cci"].route.assets[0]].startswith(
        "https://stac.invalid/items/C3S"
    )


def test_stac_addresses_agree_with_the_catalogue():
    products = load_catalogue({}).products
    cases = [
        ("earthsearch_cop-dem-glo-30", "data", "copernicus_dem_30"),
        ("pc_cop-dem-glo-30", "data", "copernicus_dem_30"),
        ("pc_cop-dem-glo-90", "data", "copernicus_dem_90"),
        ("pc_esa-worldcover", "map", "worldcover"),
    ]
    for sample, asset, name in cases:
        (item,) = items(sample)
        route = products[name].route.at(item.year)
        x, y = np.mean(np.reshape(item.bbox, (2, 2)), axis=0)
        (tile,) = tiles_under(Area([(x, y, x + 0.1, y + 0.1)], np.empty((0, 2))), route.tiling)
        url, href = route.url.format(**tile), item.assets[asset]
        assert href == url if "earthsearch" in sample else Path(href).name == Path(url).name

    (scene,) = items("pc_landsat-c2-l2")
    for band in ("blue", "green", "red", "nir", "swir1", "swir2"):
        assert set(products[f"landsat_{band}"].route.assets) < set(scene.assets)
    for source, asset in [("landsat_reflectance", "red"), ("landsat_temperature", "lwir11")]:
        name = Path(scene.assets[asset]).name
        flags = covariate(name, source=source).flags_file(name)
        assert flags == Path(scene.assets["qa_pixel"]).name


def test_stac_pages(server):
    pages = [json.loads(path.read_bytes()) for path in sorted(FORMATS.glob("stac/pc_search_page*"))]
    for page in pages:
        page["links"] = [link | {"href": f"{server.root}/search"} for link in page["links"]]
    answers = iter([*pages, {"features": []}])
    url = server.serve("/search", lambda _: as_json(next(answers)))
    assert len({feature["id"] for feature in search(url, {"collections": ["naip"]})}) == 20
    assert server.requests[1].body["token"] == "next:naip:vt_m_4307307_nw_18_060_20211029"


def test_the_cologne_example_runs_from_the_mirror(tmp_path, monkeypatch, server):
    monkeypatch.setenv("CENSUSGRID_MIRROR", "../shared/mirror")
    # Should the mirror lack a file, the request ends at this proxy.
    monkeypatch.setenv("https_proxy", server.root)
    command = [sys.executable, "-c", "from censusgrid.cli import main; main()", "run", "grids"]
    command += ["-c", "config/examples/cologne.yaml", "-d", tmp_path, "--config", "methods=[areal]"]
    subprocess.run(command, cwd=ROOT, check=True)
    for year, people in {2005: 1_023_101, 2012: 1_044_555}.items():
        with rasterio.open(tmp_path / f"results/grids/areal/{year}/100m.tif") as raster:
            assert np.nansum(raster.read(1), dtype=float) == pytest.approx(people)
