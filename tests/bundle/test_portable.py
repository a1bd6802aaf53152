"""A study's settings as the bundle states them."""

import json
import re

import numpy as np
import pyproj
import pytest
import rasterio
from builders.geodata import north_up, write_raster
from builders.runs import REPOSITORY, write_config
from builders.studies import plan_of
from pystac.validation import validate_dict

from censusgrid.bundle import descriptions
from censusgrid.bundle.archive import for_others
from censusgrid.bundle.descriptions import catalogue, footprint
from censusgrid.config.downloads import WITHHELD
from censusgrid.config.fields import download_key
from censusgrid.config.loading import load_study
from censusgrid.config.outputs import Publication
from censusgrid.config.portable import Portable, readers
from censusgrid.config.study import Study
from censusgrid.io.contents import Contents

CENSUS = {"levels": [{"name": "unit", "id": "unit", "counts": {"value": "people"}}]}
SHIPPED = [REPOSITORY / "config/demo.yaml", *sorted(REPOSITORY.glob("config/examples/*.yaml"))]


@pytest.mark.parametrize("config", SHIPPED, ids=lambda path: path.stem)
def test_they_load_as_the_same_study_in_the_same_order(tmp_path, config):
    study = load_study(
        config, {"publication": {"public_urls": [*dict(readers(load_study(config)))]}}
    )
    (tmp_path / "config.yaml").write_text(descriptions.config(Portable(study).settings()))
    again = load_study(tmp_path / "config.yaml", folder=config.parent)
    assert again.model_dump_json() == study.model_dump_json()
    assert plan_of(again).downloads == plan_of(study).downloads


@pytest.mark.parametrize(
    ("typed", "stated"),
    [
        ("data/units.gpkg", "data/units.gpkg"),
        ("../data/units.gpkg", "../data/units.gpkg"),
        ("{here}/data/units.gpkg", "data/units.gpkg"),
        ("{here}/../ada/units.gpkg", "inputs/1/units.gpkg"),
        ("~/ada/units.gpkg", "inputs/1/units.gpkg"),
    ],
)
def test_a_path_tells_nothing_of_the_machine(tmp_path, typed, stated):
    census = CENSUS | {"boundaries": typed.format(here=tmp_path)}
    study = load_study(write_config(tmp_path, {"census": census}))
    assert Portable(study).settings()["census"]["boundaries"] == [stated]


def test_a_numbered_folder_is_not_one_that_the_config_has(tmp_path):
    census = CENSUS | {"boundaries": ["inputs/1/units.gpkg", "/ada/units.gpkg"]}
    stated = Portable(load_study(write_config(tmp_path, {"census": census}))).settings()
    assert stated["census"]["boundaries"] == ["inputs/1/units.gpkg", "inputs/2/units.gpkg"]


def test_a_path_or_url_that_was_set_to_null_stays_null(tmp_path):
    levels = [{"name": "unit", "id": "unit", "counts": {"value": "people", "path": None}}]
    census = {"boundaries": "units.gpkg", "url": None, "levels": levels}
    study = load_study(write_config(tmp_path, {"census": census}))
    again = load_study(write_config(tmp_path, Portable(study).settings()))
    assert again.model_dump_json() == study.model_dump_json()


@pytest.mark.parametrize("text", ["\u3000\u3000南京人口", "a\n\u00a0b", "word \u3000" * 40])
def test_prose_with_other_spaces_loads_again(tmp_path, text):
    census = CENSUS | {"boundaries": "units.gpkg"}
    study = Study.model_validate({"census": census, "publication": {"description": text}})
    (tmp_path / "config.yaml").write_text(descriptions.config(Portable(study).settings()))
    assert load_study(tmp_path / "config.yaml").publication.description == text


def portable(folder, **settings):
    defaults = {"years": [2020], "census": CENSUS | {"boundaries": "units.gpkg"}}
    return Portable(load_study(write_config(folder, defaults | settings)))


def raster(url, **keys):
    return {"kind": "raster", "url": url, **keys}


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://ada:s3cr3t@example.org/a.tif", "withheld-001.tif"),
        ("https://s3cr3t.example.org/a.TIF.gz", "withheld-001.TIF.gz"),
        ("HTTPS://example.org/s3cr3t/a.tif", "withheld-001.tif"),
        ("https://example.org/s3cr3t.tif", "withheld-001.tif"),
        ("https://example.org/a.s3cr3t", "withheld-001"),
        ("https://example.org/a.tif;s3cr3t", "withheld-001"),
        ("https://example.org/a.tif?s3cr3t#s3cr3t", "withheld-001.tif"),
    ],
)
def test_no_part_of_an_own_url_leaves(tmp_path, url, name):
    study = portable(tmp_path, covariates={"a": raster(url)})
    assert study.settings()["covariates"]["a"]["url"] == [f"{WITHHELD}/{name}"]
    assert study.uses()[-1].urls == [f"{WITHHELD}/{name}"]
    assert "s3cr3t" not in repr(study.settings())


def test_a_url_that_is_said_to_be_public_leaves_without_its_login(tmp_path):
    covariates = {
        "a": raster("https://ada:pw@example.org/a.tif?v=2"),
        "b": raster("https://b/b.tif"),
    }
    study = portable(tmp_path, covariates=covariates, publication={"public_urls": ["covariates.a"]})
    assert [use.urls for use in study.uses()] == [
        None,
        ["https://example.org/a.tif?v=2"],
        [f"{WITHHELD}/withheld-001.tif"],
    ]


def test_withheld_files_keep_their_years_parts_and_checksums(tmp_path):
    urls = {
        year: [f"https://example.org/{year}/roads.{suffix}" for suffix in ("shp", "dbf")]
        for year in (2000, 2020)
    }
    stated = portable(tmp_path, covariates={"a": {"kind": "density", "url": urls}}).settings()
    checksums = {f"{WITHHELD}/withheld-002.shp": "a" * 64, f"{WITHHELD}/withheld-002.dbf": "b" * 64}
    (tmp_path / "again.yaml").write_text(descriptions.config(stated, checksums))
    [download] = plan_of(load_study(tmp_path / "again.yaml")).downloads.values()
    assert dict(zip(download.urls, download.checksums, strict=True)) == checksums
    assert download.patterns() == ["withheld-002.shp"]


def test_a_changed_catalogue_loses_its_urls_and_the_shipped_one_keeps_them(tmp_path):
    route = {"by": "file", "url": "{own}/s3cr3t/{year}-s3cr3t.tif"}
    changes = {
        "servers": {"own": "https://s3cr3t.example.org", "jrc": "HTTPS://example.org/s3cr3t"},
        "products": {"glow": {"title": "Glow", "route": route, "preset": {"scale": 2}}},
    }
    covariates = {name: {"source": name} for name in ("glow", "ghsl_built_surface", "worldcover")}
    study = portable(tmp_path, covariates=covariates, catalogue=changes)
    assert "s3cr3t" not in repr(study.settings())
    used = [use for use in study.uses() if download_key(use.path) in plan_of(study.study).downloads]
    assert [use.urls for use in used] == [[WITHHELD], [WITHHELD], None]
    assert any(re.fullmatch(each, "2020-s3cr3t.tif") for each in study.private_words())
    assert load_study(write_config(tmp_path, study.settings())).covariates["glow"].scale == 2

    public = {"public_urls": ["catalogue"]}
    study = portable(tmp_path, covariates=covariates, catalogue=changes, publication=public)
    assert study.settings()["catalogue"]["servers"] == changes["servers"]
    assert not any(use.urls for use in study.uses())


@pytest.mark.parametrize("share", [[], ["covariates.cover"]])
def test_the_built_up_land_per_cell_leaves_only_with_its_covariate(tmp_path, share):
    (tmp_path / "file").touch()
    files = dict.fromkeys(["report.html", "tables/sdg_cells.csv"], tmp_path / "file")
    settings = {"publication": {"share": share}, "sdg": {"built": ["cover.urban"]}}
    assert ("tables/sdg_cells.csv" in for_others(files, settings, {})) == bool(share)


@pytest.mark.parametrize("share", [[], ["covariates.cover"]])
def test_the_uncorrected_weight_goes_in_only_if_its_covariate_is_shared(tmp_path, share):
    (tmp_path / "file").write_text("")
    weight, model = "uncorrected/weighted/2020.tif", "uncorrected/rf/2020.tif"
    files = dict.fromkeys(["report.html", weight, model], tmp_path / "file")
    settings = {"publication": {"share": share}, "weighted": {"by": "cover.urban"}}
    members = for_others(files, settings, {})
    assert (weight in members, model in members) == (bool(share), True)


def test_a_footprint_is_cut_at_the_antimeridian():
    parts = footprint(177, -19, -179, -16)["coordinates"]
    assert [{x for x, _ in ring} for [ring] in parts] == [{177, 180}, {-180, -179}]


def test_an_undated_study_in_a_crs_of_its_own_has_a_valid_catalogue(tmp_path):
    crs = "+proj=laea +lat_0=51 +lon_0=7 +datum=WGS84"
    (tmp_path / "grids/areal/0").mkdir(parents=True)
    cells, corner = np.ones((2, 3), np.float32), north_up(0, 200, 100)
    write_raster(tmp_path / "grids/areal/0/100m.tif", cells, corner, crs=crs)
    with rasterio.open(tmp_path / "grids/areal/0/100m.tif", "r+") as grid:
        grid.descriptions = ["people per cell"]
    contents = Contents("a/b", {"name": "people", "unit": "people"}, ["areal"], [0], [100], {}, {})
    documents = catalogue(contents, Publication(), tmp_path)
    for text in documents.values():
        validate_dict(json.loads(text), extensions=[])
    item = json.loads(documents["stac/areal/areal-0.json"])
    assert item["properties"]["start_datetime"] == "0001-01-01T00:00:00Z"
    assert item["properties"]["proj:code"] is None
    assert pyproj.CRS(item["properties"]["proj:wkt2"]).equals(crs)
    assert item["assets"]["100m"]["proj:bbox"] == [0, 0, 300, 200]
    assert {link["href"] for link in item["links"]} == {"../catalog.json", "./collection.json"}


def test_a_server_that_only_a_preset_uses_does_not_spoil_the_config(tmp_path):
    glow = {"title": "Glow", "preset": {"path": "glow.tif", "licence": "{own}/terms"}}
    changes = {"servers": {"own": "https://example.org"}, "products": {"glow": glow}}
    public = {"public_urls": ["catalogue"]}
    study = portable(tmp_path, mask={"source": "glow"}, catalogue=changes, publication=public)
    again = load_study(write_config(tmp_path, study.settings()))
    assert again.mask.licence == "https://example.org/terms"
