import ast
import shutil
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import censusgrid
from censusgrid.fit.registry import METHODS
from censusgrid.workflow import fingerprint
from censusgrid.workflow.fingerprint import code_files
from censusgrid.layout import shipped

SOURCE = Path(censusgrid.__file__).parents[1]
SCRIPTS = sorted(shipped("scripts").glob("*.py"))
MODULES = sorted(SOURCE.glob("censusgrid/**/*.py"))


def file_of(module):
    return SOURCE / f"{module.replace('.', '/')}.py"


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (file_of(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which the scan cannot follow"
            yield file_of(node.module)
            yield from (file_of(f"{node.module}.{alias.name}") for alias in node.names)


def reachable(*paths):
    found, pending = set(), list(paths)
    while pending:
        if (path := pending.pop()) in {*MODULES, *SCRIPTS} - found:
            found.add(path)
            pending += imported_files(path)
    return found


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_import_scan_agrees_with_the_parser(script):
    assert code_files(script.stem) == reachable(script)


@pytest.mark.parametrize(
    "module",
    [
        *sorted({method.module for method in METHODS.values() if method.module}),
        *(f"censusgrid.covariates.{path.stem}" for path in MODULES if path.match("covariates/*")),
    ],
)
def test_modules_loaded_by_name_are_followed_too(module):
    assert code_files("fit", module) == reachable(shipped("scripts") / "fit.py", file_of(module))


def test_packages_hold_no_code_since_the_scan_skips_them():
    packages = [path for path in MODULES if path.name == "__init__.py"]
    assert packages
    assert not [path for path in packages if len(ast.parse(path.read_text()).body) > 1]


@pytest.mark.parametrize("package", ["report", "bundle"])
def test_every_asset_ships_and_enters_the_digest(tmp_path, monkeypatch, package):
    wheel = {Path(each.path) for each in WheelBuilder(str(SOURCE.parent)).recurse_included_files()}
    folder = Path("censusgrid", package, "assets")
    assert wheel >= set((SOURCE / folder).iterdir())
    copies = list(shutil.copytree(SOURCE / folder, tmp_path / folder).iterdir())
    monkeypatch.setattr(fingerprint, "_SOURCE", tmp_path)
    digests = {fingerprint.assets_digest(package)}
    for path in copies:
        path.write_text(path.name)
        digests.add(fingerprint.assets_digest(package))
    assert len(digests) == len(copies) + 1 > 1
