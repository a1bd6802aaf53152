"""The shipped catalogue, and the addresses that follow from it. None is contacted."""

import typing
from datetime import UTC, datetime, timedelta

import numpy as np
import pyproj
import pytest
import shapely
from builders.studies import plan_of
from loopback import as_json

from censusgrid.census.lattice import lay_grid
from censusgrid.config.assessment import GridReference
from censusgrid.config.catalogue import load_catalogue
from censusgrid.config.census import GridSettings
from censusgrid.config.covariates import Covariate
from censusgrid.config.sources import Mask
from censusgrid.config.study import Study
from censusgrid.download.area import Area
from censusgrid.download.cache import Cache
from censusgrid.download.extracts import locate
from censusgrid.download.stac import Signer, search
from censusgrid.download.web import FetchError

CATALOGUE = load_catalogue({})
CENSUS = {"boundaries": "a.gpkg", "levels": [{"name": "a", "id": "a", "counts": {"value": "n"}}]}


def study_of(**settings):
    return Study.model_validate({"census": CENSUS, "years": [2010]} | settings, context={})


def area_around(longitude, latitude):
    crs = f"+proj=laea +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
    units = np.array([shapely.box(-2000, -2000, 2000, 2000)])
    return Area.of(lay_grid(units, crs, GridSettings()), units)


def addresses(name, place, year=None, region=None):
    extracts = {each.year: each for each in CATALOGUE.extracts(name, region)}
    remotes, _ = locate(extracts[year], area_around(*place), Cache.from_environment(online=False))
    return sorted(remote.link.url for remote in remotes)


def test_every_preset_is_valid_and_wholly_used():
    kinds = typing.get_args(typing.get_args(Covariate)[0])
    keys = {key for section in (*kinds, Mask, GridReference) for key in section.model_fields}
    study = study_of(
        covariates={name: {"source": name, "path": "a.tif"} for name in CATALOGUE.products}
    )
    for name, spec in study.covariates.items():
        assert set(CATALOGUE.products[name].preset) <= keys, name
        values = [value for each in (getattr(spec, "classes", 0) or {}).values() for value in each]
        assert len(values) == len(set(values)), name


@pytest.mark.parametrize(
    ("name", "place", "year", "ending"),
    [
        (
            "copernicus_dem_30",
            (-118.5, 34.5),
            None,
            "/Copernicus_DSM_COG_10_N34_00_W119_00_DEM.tif",
        ),
        ("copernicus_dem_90", (18.5, -33.5), None, "/Copernicus_DSM_COG_30_S34_00_E018_00_DEM.tif"),
        ("glad", (-75, 35), 2000, "/GLCLU2000-2020/v2/2000/40N_080W.tif"),
        ("glad", (25, -15), 2020, "/2020/10S_020E.tif"),
        ("worldcover", (6.7, 0.3), 2020, "/2020/map/ESA_WorldCover_10m_2020_v100_N00E006_Map.tif"),
        ("worldcover", (-29, -59), 2021, "/map/ESA_WorldCover_10m_2021_v200_S60W030_Map.tif"),
        (
            "ghsl_built_surface",
            (116.4, 39.9),
            2010,
            "_E2010_GLOBE_R2023A_54009_100_V1_0_R5_C28.zip",
        ),
        ("ghsl_built_volume", (4.35, 50.85), 2020, "_R4_C19.zip"),
        ("ghs_pop", (112.9, 28.2), 2020, "_R6_C29.zip"),
        ("ghs_pop", (179.5, 1), 2020, "_R9_C36.zip"),
    ],
)
def test_the_tile_of_a_place(name, place, year, ending):
    (url,) = addresses(name, place, year)
    assert url.endswith(ending)


def test_a_study_across_180_degrees_takes_tiles_on_both_sides():
    urls = addresses("copernicus_dem_90", (180, -16.5))
    assert [url[-22:-11] for url in urls] == ["S17_00_E179", "S17_00_W180"]
    assert [east - west < 1 for west, _, east, _ in area_around(180, -16.5).hulls()] == [True] * 2


def test_a_country_fills_its_address():
    (url,) = addresses("worldpop", (37, 0), 2010, "Ken")
    assert url.endswith("/Global_2000_2020/2010/KEN/ken_ppp_2010.tif")


def test_places_lie_within_the_units():
    places = area_around(10, 50).places
    distances = pyproj.Geod(ellps="WGS84").inv(*places.T, *np.full_like(places, [10, 50]).T)[2]
    assert distances.max() == pytest.approx(2000 * 2**0.5, rel=1e-3)


def test_each_product_gives_its_nearest_year():
    study = study_of(years=[2012], covariates="open")
    assert {"osm-2014", "glad-2010", "modis_ndvi-2012", "copernicus_dem_90"} < set(
        plan_of(study).downloads
    )
    assert "2012 uses roads of 2014" in plan_of(study).stand_ins()


def test_a_set_and_a_preset_can_be_changed():
    changes = {"lst": None, "cover": {"source": "worldcover", "classes": {"town": 50}}}
    study = study_of(covariates=["open", changes])
    assert set(study.covariates) == set(CATALOGUE.sets["open"]) - {"lst"}
    assert study.covariates["cover"].classes == {"town": ["50"]}


def test_a_study_can_add_a_product():
    route = {"by": "file", "url": "{home}/a.tif"}
    changes = {"servers": {"home": "http://127.0.0.1/"}}
    changes["products"] = {"mine": {"title": "Mine", "route": route}}
    study = study_of(covariates={"it": {"source": "mine"}}, catalogue=changes)
    assert plan_of(study).downloads["mine"].route.url == "http://127.0.0.1/a.tif"
    with pytest.raises(ValueError, match=r"catalogue\.products\.glad\.rout"):
        study_of(covariates="open", catalogue={"products": {"glad": {"rout": {}}}})


def test_a_token_is_renewed_a_minute_before_it_expires(server):
    lives = iter([30, 3600])

    def token(_):
        seconds = next(lives)
        expiry = datetime.now(UTC) + timedelta(seconds=seconds)
        return as_json({"token": f"sig={seconds}", "msft:expiry": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"})

    server.serve("/token/modiseuwest/cogs", token)
    sign, url = (
        Signer(server.root + "/token/{account}/{container}"),
        "https://modiseuwest.invalid/cogs/a",
    )
    assert [sign(url) for _ in range(3)] == [f"{url}?sig=30", f"{url}?sig=3600", f"{url}?sig=3600"]


def test_paging_follows_merged_bodies_and_plain_links(server):
    merge = {"rel": "next", "href": "two", "method": "POST", "merge": True, "body": {"page": 2}}
    url = server.serve("/one", as_json({"features": [1], "links": [merge]}))
    server.serve("/two", as_json({"features": [2], "links": [{"rel": "next", "href": "end?p=3"}]}))
    server.serve("/end", as_json({"features": [3]}))
    assert list(search(url, {"limit": 1})) == [1, 2, 3]
    assert [each.body for each in server.requests] == [{"limit": 1}, {"limit": 1, "page": 2}, None]


def test_endless_paging_is_refused(server):
    page = as_json({"features": [1], "links": [{"rel": "next", "href": "one"}]})
    with pytest.raises(FetchError, match="repeats a page"):
        list(search(server.serve("/one", page), {}))
