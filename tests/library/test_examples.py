"""The examples in the docstrings and the notebook run as they stand."""

import doctest
import sys

import nbformat
import pytest
from builders.geodata import box
from builders.runs import REPOSITORY, execute, write_config
from builders.studies import settings_of_units
from nbclient import NotebookClient

import censusgrid as cg

FUNCTIONS = [name for name in cg.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_functions_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, settings_of_units(tmp_path, [box(0, 0, 900, 900)], grid={}))
    [example] = doctest.DocTestFinder().find(getattr(cg, name))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed


def test_the_notebook_goes_from_polygons_to_a_map_a_table_and_hexagons(tmp_path):
    notebook = nbformat.read(REPOSITORY / "examples/quickstart.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert sum(bool(line.strip()) for cell in cells for line in cell.source.splitlines()) < 20
    shown = [output.get("data", {}) for cell in cells for output in cell.outputs]
    assert sum("image/png" in each for each in shown) == 2
    assert any("held_out" in each.get("text/html", "") for each in shown)
    page = (REPOSITORY / "docs/notebook.md").read_text()
    # The formatter drops a closing semicolon from the page, but not from the notebook.
    assert all(cell.source.rstrip(";") in page for cell in cells)


def test_the_api_reference_is_current():
    written = execute([sys.executable, "docs/api_reference.py"], REPOSITORY)
    assert written == (REPOSITORY / "docs/api.md").read_text(), "run `make docs`"
