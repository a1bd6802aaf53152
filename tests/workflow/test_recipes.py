"""A step's digest covers all the code that it runs."""

import ast
import inspect
import textwrap
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import censusgrid
from censusgrid.config.loading import load_study
from censusgrid.config.methods import METHODS
from censusgrid.plan import Plan
from censusgrid.plan.timeline import resolve
from censusgrid.steps.preparing import Covariate, reading
from censusgrid.steps.publishing import WriteBundle, WriteReport
from censusgrid.steps.targets import STEPS
from censusgrid.workflow.recipes import code_files, recipe

SOURCE = Path(censusgrid.__file__).parents[1]
MODULES = set(SOURCE.glob("censusgrid/**/*.py"))


def file_of(module):
    path = SOURCE / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() and "." in module else path.with_suffix(".py")


def imported_files(code):
    for node in ast.walk(ast.parse(textwrap.dedent(code))):
        if isinstance(node, ast.Import):
            yield from (file_of(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "the scan cannot follow a relative import"
            yield file_of(node.module)
            yield from (file_of(f"{node.module}.{alias.name}") for alias in node.names)


def reachable(paths):
    found, pending = set(), list(paths)
    while pending:
        if (path := pending.pop()) in MODULES - found:
            found.add(path)
            pending += imported_files(path.read_text(encoding="utf-8"))
    return found


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.rule())
def test_the_import_scan_agrees_with_the_parser(step):
    expected = reachable(imported_files(inspect.getsource(step.run)))
    assert code_files([step.run], []) & MODULES == expected | {Path(inspect.getfile(step.run))}


def test_modules_loaded_by_name_are_followed_too():
    for module in {method.module for method in METHODS.values() if method.module}:
        assert code_files([], [module]) & MODULES == reachable([file_of(module)])


@pytest.mark.parametrize("key", ["path", "url"])
def test_files_of_one_name_are_told_apart_wherever_the_study_lies(tmp_path, key):
    def recipe_of(folder, *years):
        start = f"{tmp_path / folder}" if key == "path" else "https://example.org"
        bands = {f"b{at}": {key: f"{start}/{year}/scene.tif"} for at, year in enumerate(years)}
        levels = [{"name": "u", "id": "u", "counts": {"value": "people"}}]
        settings = {"census": {"boundaries": "u.gpkg", "levels": levels}}
        study = load_study([], settings | {"covariates": {"c": {"kind": "bands", "bands": bands}}})
        plan = Plan(resolve(study), grid=None)
        return recipe(Covariate("c", "all"), {"spec": reading(plan, study.covariates["c"])}, [])

    assert recipe_of("here", 1, 2, 1) == recipe_of("there", 1, 2, 1) != recipe_of("here", 1, 2, 2)


@pytest.mark.parametrize("step", [WriteReport, WriteBundle])
def test_every_asset_ships_and_enters_the_digest(step):
    wheel = {Path(each.path) for each in WheelBuilder(str(SOURCE.parent)).recurse_included_files()}
    assets = {path for path in code_files([step.run], []) if path.parent.name == "assets"}
    assert wheel >= assets
    assert any(path.suffix in (".html", ".j2") for path in assets)
