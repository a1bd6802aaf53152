import csv
import math

import pytest

from censusgrid.io.csv_files import write_csv
from censusgrid.outputs import tables
from censusgrid.outputs.totals import Total


def written_total(folder, unit_id, census=1.0, grid=1.0):
    total = Total("street", unit_id, census, grid, True, "")
    found = tables.Gathered([], {("areal", 2020): [total]}, {}, {}, {2020: "census"}, {})
    write_csv(tables.totals(found), folder / "totals.csv")
    with (folder / "totals.csv").open(newline="", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    return row


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1"])
def test_text_that_looks_like_a_formula_stays_text(tmp_path, text):
    assert written_total(tmp_path, text)["id"] == f"'{text}"


@pytest.mark.parametrize("text", ["007", 'a,"b"', "玄武区", "a\n=1"])
def test_other_text_is_kept_as_it_is(tmp_path, text):
    assert written_total(tmp_path, text)["id"] == text


def test_a_carriage_return_starts_no_new_row(tmp_path):
    assert written_total(tmp_path, "a\r=1")["id"] == "a\n=1"


def test_numbers_stay_numbers_and_unknown_ones_are_blank(tmp_path):
    row = written_total(tmp_path, "a", math.nan, 1_411_778_724.0)
    assert (row["census"], row["grid"]) == ("", "1411778724")
    assert written_total(tmp_path, "a", grid=-0.5)["grid"] == "-0.5"
