"""Configs as editors save them and people paste them."""

import pytest

from censusgrid.config.loading import load_study, read_settings
from censusgrid.errors import InputError

CLEAN = "name: 南京\u3000市\ngrid:\n  resolutions:\n    - 100\n"


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", " \r\n")])
def test_a_config_as_editors_save_it(tmp_path, text):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    expected = {"name": "南京\u3000市", "grid": {"resolutions": [100]}}
    assert read_settings(tmp_path / "a.yaml") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("gbk"), "Save it as UTF-8"),
        (CLEAN.replace("  res", "\tres").encode(), "spaces in place of tabs"),
        (CLEAN.replace("  res", "\u00a0\u00a0res").encode(), "line 3: .*no-break space"),
        (CLEAN.replace("name: ", "name:\u00a0").encode(), "line 1: .*no-break space"),
        (CLEAN.replace("grid:", "grid\uff1a").encode(), "line 2: .*fullwidth colon"),
    ],
)
def test_a_fault_that_cannot_be_seen_is_named(tmp_path, content, cause):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_settings(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    "name", ["../a", "/a", "..", "a/b", "a b", "$(a)", "a;b", "{a}", "-a", "a\\n"]
)
@pytest.mark.parametrize("place", ["level", "covariate", "reference"])
def test_no_name_can_leave_the_results_or_reach_a_shell(tmp_path, place, name):
    names = {"level": "街道", "covariate": "灯光", "reference": "真值"}
    template = (
        'census: {{boundaries: a.shp, levels: [{{name: "{level}", id: a, '
        "counts: {{value: b}}}}]}}\n"
        'covariates: {{"{covariate}": {{kind: raster, path: a.tif}}}}\n'
        'reference: {{"{reference}": {{kind: grid, path: a.tif}}}}\n'
    )
    config = tmp_path / "a.yaml"
    config.write_text(template.format_map(names), encoding="utf-8")
    assert list(load_study(config).covariates) == ["灯光"]
    config.write_text(template.format_map(names | {place: name}), encoding="utf-8")
    with pytest.raises(InputError, match="a name may hold only"):
        load_study(config)
