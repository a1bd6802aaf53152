from pathlib import Path

import pytest

from censusgrid.config.loading import load_study
from censusgrid.config.manual import generated_files

REPOSITORY = Path(__file__).parents[2]


@pytest.mark.parametrize("path", generated_files())
def test_generated_docs_are_current(path):
    assert (REPOSITORY / path).read_text("utf-8") == generated_files()[path], "run `make docs`"


def test_years_default_to_those_of_a_long_table(tmp_path):
    (tmp_path / "counts.csv").write_text("date,id,n\n31.12.2020,a,1\n31.12.2011,a,2\nAs of 2023\n")
    (tmp_path / "study.yaml").write_text(
        "census: {boundaries: units.gpkg, levels: "
        "[{name: unit, id: id, counts: {path: counts.csv, year: date, value: n}}]}"
    )
    assert load_study(tmp_path / "study.yaml").years == [2011, 2020]
