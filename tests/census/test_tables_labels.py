import unicodedata

import numpy as np
import pandas as pd
import pytest

from censusgrid.errors import InputError
from censusgrid.io.labels import as_text, column, matches


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series([11001.0, np.nan, 1.5]), ["11001", "", "1.5"]),
        (pd.Series([" 007\u00a0", None, "NA"]), ["007", "", "NA"]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [str(2**60 + 1), ""]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", "", "a"]),
        (pd.Series([], dtype=float), []),
    ],
)
def test_values_as_text(series, expected):
    assert as_text(series).tolist() == expected


@pytest.mark.parametrize("wanted", ["1", "001", "1.0", " 1 ", "true"])
def test_spellings_of_a_number_match(wanted):
    for ones in ([1, "1", 1.0, "1.00"], ["001"] * 4):
        series = pd.Series([*ones, "10", "0.1", "1a", None])
        assert matches(series, [wanted]).tolist() == [True] * 4 + [False] * 4


def test_long_codes_keep_their_last_digit():
    series = pd.Series(["12345678901234567890", "12345678901234567891"])
    assert matches(series, ["12345678901234567891"]).tolist() == [False, True]


def test_booleans_match_words_and_digits():
    series = pd.Series([True, False, None])
    assert matches(series, ["TRUE"]).tolist() == [True, False, False]
    assert matches(series, ["0"]).tolist() == [False, True, False]


def test_accents_match_in_either_unicode_form():
    series = pd.Series([unicodedata.normalize("NFD", "Wasserfläche"), "Wasserflache"])
    assert matches(series, ["Wasserfläche"]).tolist() == [True, False]


def test_column_prefers_the_exact_name_and_tolerates_case_and_padding():
    frame = pd.DataFrame({"id": [1], "ID": [2], " Pop 2020 ": [3]})
    assert column(frame, "ID", "a.shp").tolist() == [2]
    assert column(frame, "pop 2020", "a.shp").tolist() == [3]
    with pytest.raises(InputError, match="2 columns that could be 'Id'"):
        column(frame, "Id", "a.shp")
    with pytest.raises(InputError, match=r"a\.shp has no column 'pop2021' .did you mean 'Pop 2020"):
        column(frame, "pop2021", "a.shp")
