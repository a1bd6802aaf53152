"""Tiles and listings that a server lacks, changes or once got wrong."""

import json
import shutil

import geopandas as gpd
import numpy as np
import open_services
import pytest
import rasterio
import shapely
from loopback import Reply, as_json
from open_services import DEM, LAND_TILE, SEARCH, TILE_LIST, TOWN, geotiff
from rasterio.transform import from_origin

from censusgrid.census.lattice import lay_grid
from censusgrid.config.catalogue import load_catalogue
from censusgrid.config.census import GridSettings
from censusgrid.config.downloads import digest
from censusgrid.download import stac
from censusgrid.download.area import Area
from censusgrid.download.cache import Cache, notes_on
from censusgrid.download.extracts import fetch_extract
from censusgrid.download.files import is_current
from censusgrid.errors import InputError

EAST_TILE = LAND_TILE.replace("W001", "E000")
EAST = DEM.replace(LAND_TILE, EAST_TILE)
WEST_END = (-0.04, 52.48, 0, 52.52)


def heights(value, west=0, north=53):
    return geotiff(np.full((99, 99), value, "f4"), 4326, from_origin(west, north, 1 / 99, 1 / 99))


class Product:
    def __init__(self, server, folder, name, box, **route):
        servers = {each: f"{server.root}/{each}" for each in load_catalogue({}).servers}
        catalogue = load_catalogue({"servers": servers, "products": {name: {"route": route}}})
        by_year = {extract.year: extract for extract in catalogue.extracts(name, None)}
        self.download, self.folder = by_year.get(2020) or by_year[None], folder
        crs = f"+proj=laea +lon_0={box[0]} +lat_0={box[1]} +datum=WGS84"
        units = np.array(gpd.GeoSeries([shapely.box(*box)], crs=4326).to_crs(crs))
        self.area = Area.of(lay_grid(units, crs, GridSettings()), units)

    def fetch(self):
        """The highest value of each file."""
        fetch_extract(self.download, self.area, self.folder, Cache.from_environment())
        values = []
        for path in sorted(self.folder.glob("*.tif")):
            with rasterio.open(path) as raster:
                values.append(raster.read(1).max())
        return values

    def is_current(self):
        return is_current(self.download, self.folder, Cache.from_environment())


@pytest.fixture
def product(server, tmp_path):
    open_services.install(server)
    server.serve(TILE_LIST, f"{LAND_TILE}\n{EAST_TILE}\n".encode())

    def make(name="copernicus_dem_90", box=TOWN, **route):
        return Product(server, tmp_path / "fetched", name, box, **route)

    return make


def keep_as_the_first_release_did(folder, name, text):
    folder.mkdir(parents=True)
    (folder / name).write_text(text)
    record = {"url": "", "sha256": "", "bytes": len(text), "date": "", "window": False}
    (folder / ".record.json").write_text(json.dumps([name, record]))


def test_a_tile_under_units_is_asked_for_again(server, product):
    server.serve(EAST, heights(7))
    server.faults[EAST].append(Reply(404))
    assert product().fetch() == [7, 40]


@pytest.mark.parametrize("listing", [EAST_TILE.encode(), Reply(404), b"", b"<html>Down</html>"])
def test_a_tile_under_units_is_not_taken_for_sea(server, product, listing):
    server.serve(TILE_LIST, listing)
    with pytest.raises(InputError, match=r"add N52_00_E000 to `catalogue.*tiling\.gaps`"):
        product().fetch()
    server.serve(EAST, heights(7))
    assert product().fetch() == [7, 40]


@pytest.mark.parametrize("cause", ["unlisted", "gap", "no units"])
def test_a_tile_that_may_be_absent(server, product, pauses, cause):
    if cause == "unlisted":
        server.serve(TILE_LIST, LAND_TILE.encode())
    gaps = ["N52_00_E00[0-3]"] * (cause == "gap")
    dem = product(box=WEST_END if cause == "no units" else TOWN, tiling={"gaps": gaps})
    assert (dem.fetch(), dem.is_current()) == ([40], True)
    assert EAST_TILE in notes_on(dem.folder)[0]

    working, server.routes = server.routes, dict.fromkeys([DEM, EAST, TILE_LIST], Reply(503))
    assert (dem.fetch(), dem.is_current(), pauses) == ([40], True, [])

    server.routes = working | {EAST: heights(7)}
    assert not dem.is_current()
    assert (dem.fetch(), dem.is_current(), notes_on(dem.folder)) == ([7, 40], True, [])


def test_sea_that_the_first_release_remembered_heals(server, product, cache):
    key = f"listings/absent-{digest(server.root + EAST, None)}"
    keep_as_the_first_release_did(cache / key, "absent", "")
    with pytest.raises(InputError, match="Units lie in this tile"):
        product().fetch()
    server.serve(EAST, heights(7))
    assert product().fetch() == [7, 40]


def test_an_error_that_the_first_release_kept_as_a_listing_heals(server, product, cache):
    url = (
        f"{server.root}/dataverse/datasets/:persistentId/?persistentId=doi%3A10.7910%2FDVN%2FYGIVCD"
    )
    folder = cache / "listings" / digest(url, "")
    keep_as_the_first_release_did(folder, "listing.json", '{"status": "ERROR"}')
    assert product("npp_viirs_like").fetch() == [pytest.approx(12, abs=0.01)]
    assert "latestVersion" in (folder / "listing.json").read_text()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_changed_tile_is_fetched_anew(server, product, ranges):
    dem = product(box=(0.4, 52.4, 0.5, 52.5), ranges=ranges)
    server.serve(EAST, heights(7))
    assert (dem.is_current(), dem.fetch(), dem.is_current()) == (False, [7], True)
    server.serve(EAST, heights(8))
    assert (dem.is_current(), dem.fetch(), dem.is_current()) == (False, [8], True)


@pytest.mark.parametrize("name", ["ghs_pop", "modis_lst_day", "osm"])
def test_the_same_extract_gives_the_same_bytes(product, cache, name):
    def contents(source):
        source.fetch()
        return {path.name: path.read_bytes() for path in source.folder.iterdir()}

    first = contents(product(name))
    shutil.rmtree(cache)
    assert product(name).is_current()
    assert contents(product(name)) == first


def test_land_that_the_finer_elevation_lacks_comes_from_the_coarser(server, product):
    yerevan = product("copernicus_dem_30", (44.4, 40.1, 44.6, 40.2))
    with pytest.raises(InputError, match="COG_30_N40_00_E044_00_DEM"):
        yerevan.fetch()
    server.serve(DEM.replace("N52_00_W001", "N40_00_E044"), heights(990, 44, 41))
    assert yerevan.fetch() == [990]
    assert "stand in" in notes_on(yerevan.folder)[0]


def test_a_window_keeps_the_scale_and_mask_of_its_file(server, product):
    with rasterio.MemoryFile() as memory:
        shape = {"width": 10, "height": 10, "count": 1, "dtype": "int16", "crs": 4326}
        with memory.open(driver="GTiff", transform=from_origin(0, 53, 0.1, 0.1), **shape) as tile:
            tile.write(np.full((1, 10, 10), 7, "int16"))
            tile.scales, tile.offsets = [0.5], [10]
            tile.write_mask(np.tile(np.arange(10) < 4, (10, 1)))
        server.serve(EAST, memory.read())
    dem = product(box=(0.4, 52.4, 0.5, 52.5))
    dem.fetch()
    with rasterio.open(next(dem.folder.glob("*.tif"))) as window:
        assert (window.scales, window.offsets) == ((0.5,), (10,))
        values = list(window.sample([(0.35, 52.45), (0.45, 52.45)], masked=True))
    assert [bool(np.ma.is_masked(value)) for value in values] == [False, True]


def test_a_search_that_leaves_units_out_is_not_kept(server, product):
    whole = server.routes[SEARCH]

    def only_the_west(request):
        page = json.loads(whole(request).data)
        page["features"] = [each for each in page["features"] if "h17" in each["id"]]
        return as_json(page)

    server.serve(SEARCH, only_the_west)
    with pytest.raises(InputError, match="for the units at"):
        product("modis_lst_day").fetch()
    server.serve(SEARCH, whole)
    assert len(product("modis_lst_day").fetch()) == 16


def test_a_search_is_repeated_only_on_refresh(server, product, monkeypatch):
    product("modis_lst_day").fetch()
    server.requests.clear()
    product("modis_lst_day").fetch()
    assert not server.requests
    monkeypatch.setenv("CENSUSGRID_REFRESH", "1")
    product("modis_lst_day").fetch()
    assert server.asked(SEARCH)
    assert server.asked("_QC_Day.tif")


def test_a_service_that_does_not_page_is_searched_in_parts(server, monkeypatch):
    monkeypatch.setattr(stac, "_PAGE_ITEMS", 4)

    def first_page(request):
        west, _, east, _ = request.body["bbox"]
        return as_json({"features": [x for x in range(1, 11) if west <= x <= east][:4]})

    found = stac.search(server.serve("/search", first_page), {"bbox": (0, 0, 11, 1)})
    assert set(found) == set(range(1, 11))


def test_an_error_is_not_taken_for_the_last_page(server):
    server.serve("/two", as_json({"code": "Busy"}))
    page = as_json({"features": [1], "links": [{"rel": "next", "href": "two"}]})
    with pytest.raises(InputError, match="not a page of results"):
        stac.search(server.serve("/one", page), {})
