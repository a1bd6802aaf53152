"""A study's settings as the bundle states them."""

import pytest
from builders.runs import REPOSITORY, write_config

from censusgrid.bundle import texts
from censusgrid.bundle.stac import footprint
from censusgrid.config.loading import load_study
from censusgrid.config.portable import Portable
from censusgrid.config.study import Study

CENSUS = {"levels": [{"name": "unit", "id": "unit", "counts": {"value": "people"}}]}
SHIPPED = [REPOSITORY / "config/demo.yaml", *sorted(REPOSITORY.glob("config/examples/*.yaml"))]


@pytest.mark.parametrize("config", SHIPPED, ids=lambda path: path.stem)
def test_they_load_as_the_same_study_in_the_same_order(tmp_path, config):
    study = load_study(config)
    (tmp_path / "config.yaml").write_text(texts.config(Portable(study).settings()))
    again = load_study(tmp_path / "config.yaml", folder=config.parent)
    assert again.model_dump_json() == study.model_dump_json()
    assert again.orders() == study.orders()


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


def test_a_path_or_address_that_was_set_to_null_stays_null(tmp_path):
    levels = [{"name": "unit", "id": "unit", "counts": {"value": "people", "path": None}}]
    census = {"boundaries": "units.gpkg", "url": None, "levels": levels}
    study = load_study(write_config(tmp_path, {"census": census}))
    again = load_study(write_config(tmp_path, Portable(study).settings()))
    assert again.model_dump_json() == study.model_dump_json()


@pytest.mark.parametrize("text", ["\u3000\u3000南京人口", "a\n\u00a0b", "word \u3000" * 40])
def test_prose_with_other_spaces_loads_again(tmp_path, text):
    census = CENSUS | {"boundaries": "units.gpkg"}
    study = Study.model_validate({"census": census, "publication": {"description": text}})
    (tmp_path / "config.yaml").write_text(texts.config(Portable(study).settings()))
    assert load_study(tmp_path / "config.yaml").publication.description == text


def test_a_changed_catalogue_loses_its_secrets(tmp_path):
    route = {"by": "file", "url": "{own}/{year}.tif?key=s3cr3t"}
    settings = {
        "years": [2020],
        "census": CENSUS | {"boundaries": "units.gpkg"},
        "covariates": {"lights": {"source": "glow"}},
        "catalogue": {
            "servers": {"own": "https://ada:s3cr3t@example.org/data"},
            "products": {"glow": {"title": "Glow", "route": route, "preset": {"scale": 2}}},
        },
    }
    stated = Portable(load_study(write_config(tmp_path, settings))).settings()
    assert "s3cr3t" not in repr(stated)
    again = load_study(write_config(tmp_path, stated))
    assert again.covariates["lights"].scale == 2
    assert [each.route.url for each in again.orders().values()] == [
        "https://example.org/data/{year}.tif"
    ]


def test_a_footprint_is_cut_at_the_antimeridian():
    parts = footprint(177, -19, -179, -16)["coordinates"]
    assert [{x for x, _ in ring} for [ring] in parts] == [{177, 180}, {-180, -179}]
