"""A step's digest covers all the code that it runs."""

import ast
import inspect
import textwrap
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import censusgrid
from censusgrid.config.methods import METHODS
from censusgrid.steps.publishing import WriteBundle, WriteReport
from censusgrid.steps.targets import STEPS
from censusgrid.workflow.recipes import code_files

SOURCE = Path(censusgrid.__file__).parents[1]
MODULES = set(SOURCE.glob("censusgrid/**/*.py"))


def file_of(module):
    return SOURCE / f"{module.replace('.', '/')}.py"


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


def test_subpackages_hold_no_code_since_the_scan_skips_them():
    packages = list(SOURCE.glob("censusgrid/*/**/__init__.py"))
    assert packages
    assert not [path for path in packages if len(ast.parse(path.read_text()).body) > 1]


@pytest.mark.parametrize("step", [WriteReport, WriteBundle])
def test_every_asset_ships_and_enters_the_digest(step):
    wheel = {Path(each.path) for each in WheelBuilder(str(SOURCE.parent)).recurse_included_files()}
    assets = {path for path in code_files([step.run], []) if path.parent.name == "assets"}
    assert wheel >= assets
    assert any(path.suffix in (".html", ".j2") for path in assets)
