"""A misspelt name is refused with the config, with the choices."""

import sys

import pytest
from builders.runs import write_config

from censusgrid.config.loading import load_study
from censusgrid.errors import InputError
from censusgrid.plan.timeline import resolve

COUNTS = {"value": {2010: "p10", 2020: "p20"}}
COVER = {"kind": "classes", "path": {2010: "a.tif", 2020: "b.tif"}, "classes": {"urban": [1]}}
STUDY = {
    "census": {
        "boundaries": "u.gpkg",
        "levels": [{"name": "street", "id": "id", "counts": COUNTS}],
    },
    "covariates": {"cover": COVER},
    "methods": ["weighted"],
    "weighted": {"by": "cover"},
}


def derived(**keys):
    return {"covariates": {"cover": COVER, "other": keys}}


def weighted_by(layer, formula):
    both = COVER | {"classes": {"x": [1], "y": [2]}}
    other = {"kind": "formula", "formula": formula}
    return {"covariates": {"cover": COVER, "both": both, "other": other}, "weighted": {"by": layer}}


@pytest.mark.parametrize(
    ("change", "choices"),
    [
        ({"weighted": {"by": "covr"}}, "there are cover"),
        ({"weighted": {"by": "cover.urbn"}}, "there are cover.urban"),
        ({"weighted": {"by": "cover", "classes": {"urbn": 1}}}, "there are urban"),
        ({"methods": ["blnd"]}, "did you mean 'blend'.*there are .*pycnophylactic"),
        ({"validation": {"methods": ["arel"]}}, "which are weighted"),
        ({"learners": {"stack": ["xgbost", "cubist"]}}, "'xgboost'"),
        ({"control": "stret"}, "there are street"),
        ({"sdg": "cover.urbn"}, "there are cover.urban"),
        ({"sdg": {"years": [2010, 2021]}}, "which are 2010, 2020"),
        (derived(kind="smooth", of="covr", bandwidth=200), "there are cover, other"),
        (derived(kind="formula", formula="2 * cover.urbn"), "there are cover.urban"),
        (derived(kind="bands", bands={"red": {"path": "r.tif"}}, formula="rd"), "there are red"),
        ({"publication": {"share": ["cover"]}}, "there are covariates.cover"),
        ({"publication": {"public_urls": ["censu"]}}, "there are census, census.levels.street"),
        ({"catalogue": {"products": {"worldcovr": {"reads": "a"}}}}, "products.worldcovr"),
        ({"catalogue": {"servers": {"geofabric": "https://a.org"}}}, "did you mean 'geofabrik'"),
        ({"covariates": ["open", {"ligts": None}]}, "did you mean 'lights'"),
        ({"census": STUDY["census"] | {"years": [2011]}}, "only for 2010, 2020"),
        (weighted_by("other.b", {"a": "cover.urban"}), "there are other.a"),
        (weighted_by("other.urban", "2 * cover"), "there are other$"),
        (weighted_by("other.a", {"a": "both", "b": "cover"}), "are other.a_x, other.a_y, other.b$"),
        (derived(kind="formula", formula="other + other.a"), "other needs other"),
    ],
)
def test_a_typo_is_refused_with_the_choices(tmp_path, monkeypatch, change, choices):
    # The Snakefile reads the config without the readers of tables.
    monkeypatch.setitem(sys.modules, "censusgrid.io.labels", None)
    with pytest.raises(InputError, match=choices):
        resolve(load_study(write_config(tmp_path, STUDY | change)))
