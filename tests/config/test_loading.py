"""Configs as people write them, and what they are told when one is wrong."""

import pytest
from builders.studies import plan_of

from censusgrid.config.loading import load_study
from censusgrid.errors import InputError
from censusgrid.plan.timeline import resolve
from censusgrid.steps.preparing import reading

CENSUS = """
census:
  boundaries: units.shp
  levels:
    - {name: street, id: code, counts: {path: counts.csv, value: {2010: old, 2020: new}}}
"""


def load(folder, text, **overrides):
    (folder / "study.yaml").write_text(text, encoding="utf-8")
    return resolve(load_study(folder / "study.yaml", overrides))


def test_only_the_census_is_required_and_paths_start_at_the_config(tmp_path):
    study = load(tmp_path, CENSUS + "covariates:\n  # none yet")
    assert study.years == [2010, 2020]
    assert study.grid.resolutions == [1000, 500, 100]
    assert study.files() == [str(tmp_path / "units.shp"), str(tmp_path / "counts.csv")]


def test_globs_are_sorted_and_a_name_with_brackets_is_no_glob(tmp_path):
    for name in ("b.tif", "a.tif", "x[1].gpkg", "x1.gpkg"):
        (tmp_path / name).touch()
    study = load(tmp_path, CENSUS + "mask: {path: ['*.tif', 'x[1].gpkg']}")
    assert study.mask.path == [str(tmp_path / name) for name in ("a.tif", "b.tif", "x[1].gpkg")]


def test_overrides_are_merged_into_sections(tmp_path):
    study = load(tmp_path, CENSUS + "stepwise: {trees: 5, keep: 2}", stepwise={"trees": 9})
    assert (study.stepwise.trees, study.stepwise.keep) == (9, [2])


def test_a_layer_of_the_nearest_year_stands_in_and_says_so(tmp_path):
    layer = "covariates: {lights: {kind: raster, path: {2005: a.tif, 2015: b.tif, 2020: c.tif}}}"
    study = load(tmp_path, CENSUS + layer)
    assert study.covariates["lights"].at(2010).path == [str(tmp_path / "a.tif")]
    assert plan_of(study).stand_ins() == ["2010 uses lights of 2005"]


@pytest.mark.parametrize("code", ["NO", "12", "010", "1.10", "12E3", "0x1F", "1_1", "2020-12-31"])
def test_codes_stay_as_they_are_written(tmp_path, code):
    table = f"where: {{code: {code}}}, skip_ids: {code}, merge_into: {{{code}: {code}}}, path:"
    cover = f"covariates: {{a: {{kind: classes, path: a.shp, classes: {{b: [{code}]}}}}}}"
    study = load(tmp_path, CENSUS.replace("path:", table) + cover)
    counts = study.census.levels[0].counts
    assert counts.where == {"code": [code]}
    assert counts.skip_ids == study.covariates["a"].classes["b"] == [code]
    assert counts.merge_into == {code: code}


def test_numbers_are_numbers_however_they_are_written(tmp_path):
    text = "seed: 010\ngrid: {tile_cells: 4e6}\nmask: {path: a.tif, nodata: -1.50}"
    study = load(tmp_path, CENSUS + text)
    assert (study.seed, study.grid.tile_cells, study.mask.nodata) == (10, 4_000_000, -1.5)
    assert '"nodata":-1.5,' in study.mask.model_dump_json()


def test_where_takes_a_flag(tmp_path):
    study = load(tmp_path, CENSUS + "mask: {path: a.shp, where: {wet: true}}")
    assert study.mask.where == {"wet": ["true"]}


@pytest.mark.parametrize(
    ("addition", "line"),
    [
        ("sed: 1", "sed: unknown key"),
        ("grid: {resolutions: [1000, 300]}", "grid.resolutions: 300 m cells do not nest in 1000 m"),
        ("grid: {resolutions: [1000, 5]}", "grid.resolutions: the coarsest may be at most 100"),
        ("grid: {resolutions: [0]}", "grid.resolutions.0: Input should be greater than 0"),
        ("methods: [forest]", "methods: no method 'forest'; there are "),
        ("methods: [rf, rf]", "methods: one is listed twice"),
        ("control: ward", "control: no level 'ward'; there are street"),
        ("years: 2025", "years: no level has counts for 2025"),
        ("methods: rf\nvalidation: {methods: [mlr]}", "validation.methods: mlr is not in"),
        ("mask: water.gpkg", "mask: this takes keys with values, written as `{key: value}`"),
        ("covariates: {a: a.tif}", "covariates.a: this takes keys with values"),
        ("covariates: {a: {kind: rastr}}", "covariates.a: no kind 'rastr'; there are 'raster', "),
        ("mask: {}", "mask.path: this key is required"),
        ("covariates: {a: {path: a.tif}}", "covariates.a: `kind` is required"),
        ("covariates: {a: {kind: raster, path: a.tif, bnad: 1}}", "covariates.a.bnad: unknown key"),
        ("covariates: {../a: {kind: raster, path: a.tif}}", "covariates.../a: a name may hold"),
        ("reference: {a: {kind: grid, path: a.tif}}", "reference.a: say which year"),
        ("reference: {a: {kind: grid, path: {1990: a.tif}}}", "reference.a: it covers none of"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_starts_with_its_key(tmp_path, addition, line):
    with pytest.raises(InputError) as caught:
        load(tmp_path, CENSUS + addition)
    heading, problem = str(caught.value).splitlines()
    assert "study.yaml" in heading
    assert problem.strip().startswith(line)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no settings"),
        ("census: [", r"(?s)not valid YAML.*line 1"),
        (CENSUS + "seed: 1\nseed: 2", r'(?s)not valid YAML.*duplicate key "seed"'),
        ("name: a", "census: this key is required"),
    ],
)
def test_a_file_that_is_no_config_is_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, text)


def test_a_section_that_still_has_years_reaches_no_step(tmp_path):
    counts = {"value": "p", "breakdowns": {"sex": {"f": {2020: "f20"}, "m": {2020: "m20"}}}}
    census = {"boundaries": "u.gpkg", "levels": [{"name": "street", "id": "id", "counts": counts}]}
    study = load_study([], {"census": census, "years": 2020}, tmp_path)
    with pytest.raises(TypeError, match="Census still has years"):
        reading(None, study.census)
    assert not study.census.at(2020).dates()


def test_study_names_the_config_to_read_first(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/base.yaml").write_text(CENSUS + "seed: 1\nname: base")
    (tmp_path / "variant.yaml").write_text("study: real/base.yaml\nseed: 2")
    study = load(tmp_path, "study: variant.yaml", name="mine")
    assert (study.name, study.seed) == ("mine", 2)
    assert study.census.boundaries == [str(tmp_path / "real/units.shp")]


@pytest.mark.parametrize(
    ("text", "overrides", "complaint"),
    [
        (CENSUS + "study: Cologne", {}, "not 'Cologne'.*use `name`"),
        ("study: absent.yaml", {}, "Cannot read the config .*absent.yaml"),
        ("study: study.yaml", {}, "back to the same file"),
        (CENSUS, {"study": "study.yaml"}, "Only the first config"),
    ],
)
def test_a_study_key_that_leads_nowhere_is_explained(tmp_path, text, overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, text, **overrides)


def test_loading_reads_no_table_and_resolving_changes_no_study(tmp_path):
    (tmp_path / "counts.csv").write_text("code,year,n\na,2011,1\na,2022,2\n")
    (tmp_path / "study.yaml").write_text(CENSUS.replace("{2010: old, 2020: new}", "n, year: year"))
    study = load_study(tmp_path / "study.yaml")
    assert resolve(study).census.years == [2011, 2022]
    assert study.years == study.census.years == []
