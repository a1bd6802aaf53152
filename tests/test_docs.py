"""The manual's links lead somewhere, every page can be reached, and its examples load."""

import re

import pytest
from builders.runs import REPOSITORY

from censusgrid.config.loading import load_study, read_settings
from censusgrid.config.methods import METHODS
from censusgrid.config.study import Study
from censusgrid.layout import TARGETS
from censusgrid.plan.timeline import resolve

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES += [REPOSITORY / "config" / "README.md"]
# What an example may take for granted.
AROUND = """
years: [2010, 2020]
census:
  boundaries: units.gpkg
  levels: [{name: district, id: code, counts: {value: {2010: then, 2020: now}}}]
"""
NAMED_LAYERS = ["ndvi", "lights", "green", "swir", "nir", "zones", "landsat", "mndwi"]


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_to_files_and_headings(page):
    broken = [
        (target.name, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_page_is_within_two_links_of_the_readme():
    near = {target for target, _ in links(PAGES[0]) if target in PAGES}
    assert near | {target for page in near for target, _ in links(page)} >= set(PAGES[1:])


def test_the_pages_that_code_and_configs_name_exist():
    files = [
        file for top in ("src", "config", "profiles") for file in REPOSITORY.glob(f"{top}/**/*")
    ]
    text = "".join(file.read_text() for file in files if file.suffix in (".py", ".yaml"))
    named = set(re.findall(r"(?:docs/|\]\()([\w-]+\.md)", text))
    assert named
    assert named <= {page.name for page in PAGES}


@pytest.mark.parametrize(("page", "names"), [("methods", METHODS), ("outputs", TARGETS)])
def test_every_method_and_target_is_described(page, names):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text()
    assert not [name for name in names if f"`{name}`" not in text]


def examples():
    """A line of comment parts alternatives within one block."""
    for page in PAGES:
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        parts = [part for block in blocks for part in re.split(r"(?m)^#.*\n", block) if part]
        for number, part in enumerate(parts, 1):
            yield pytest.param(part, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("example", list(examples()))
def test_examples_load(tmp_path, example):
    """Each is a part of a config, a level's `counts`, or some covariates."""
    file = tmp_path / "study.yaml"
    file.write_text(example)
    shown = read_settings(file)
    file.write_text("{}" if "census" in shown else AROUND)
    if "counts" in shown:
        level = {"name": "district", "id": "code", **shown}
        shown = {"years": [], "census": {"levels": [level]}}
    elif not shown.keys() <= Study.model_fields.keys():
        given = {name: {"kind": "raster", "path": "a.tif"} for name in NAMED_LAYERS}
        shown = {"covariates": given | shown}
    study = load_study(str(file), shown)
    resolve(study, lambda _: {2020})
    assert shown.keys() <= study.model_fields_set
