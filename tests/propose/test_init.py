"""`censusgrid init`, on made-up tables and on those that offices publish."""

import csv
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from censusgrid.cli import main
from censusgrid.config.loading import load_study
from censusgrid.pipeline import prepare

SHARED = Path(__file__).parents[3] / "shared"
TABLES = SHARED / "formats" / "census"
needs_shared = pytest.mark.skipif(not TABLES.is_dir(), reason="the real files are not in ../shared")

CODES = [f"0{district}{unit}" for district in (1, 2, 3) for unit in range(1, 5)]
PEOPLE = [1000 + 137 * index for index in range(12)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def boundaries(codes=CODES, **columns):
    """Squares in a row, with a gap after every fourth."""
    numbers = np.arange(len(codes))
    x = 4e6 + 200 * (numbers + numbers // 4)
    shapes = shapely.box(x, 3e6, x + 200, 3e6 + 200)
    columns = {"OBJECTID": numbers + 1, "CODE": codes, **columns}
    gpd.GeoDataFrame(columns, geometry=shapes, crs=3035).to_parquet("units.parquet")
    return "units.parquet"


def table(header, rows, encoding="utf-8", delimiter=","):
    with Path("counts.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([*header, *rows])
    return "counts.csv"


@pytest.fixture
def init(capsys):
    def run(*arguments):
        main(["init", *map(str, arguments)])
        return load_study(Path("config.yaml")), capsys.readouterr().out

    return run


def test_the_proposal_runs_and_keeps_the_right_column(init, tmp_path):
    units = boundaries(DISTRICT=[code[:2] for code in CODES], KIND=["town", "village"] * 6)
    rows = [
        [number + 1, int(code), 9e6, people // 2, people, people + 5]
        for number, (code, people) in enumerate(zip(CODES, PEOPLE, strict=True))
    ]
    header = [["Census results"], ["no", "key", "area", "male 2020", "pop: 2010", "pop: 2020"]]
    study, said = init(units, table(header, rows))
    assert [level.id for level in study.census.levels] == [["DISTRICT"], ["CODE"]]
    assert f"2010: {sum(PEOPLE):,} in 12 units" in said
    with rasterio.open(prepare(study, tmp_path).write("areal")[2020][100]) as grid:
        assert np.nansum(grid.read()) == pytest.approx(sum(PEOPLE) + 60)


def test_a_long_table_by_sex_for_a_larger_area(init):
    rows = [
        [f"31.12.{year}", code, sex, people // share]
        for year in range(2015, 2021)
        for code, people in zip([*CODES, "099"], [*PEOPLE, 7], strict=True)
        for sex, share in [("männlich", 2), ("insgesamt", 1)]
    ]
    counts = table([["Stichtag", "Nr", "Geschlecht", "Wert"]], rows, "cp1252", ";")
    study, said = init(boundaries(), counts)
    assert study.years == [2020]
    assert f"2020: {sum(PEOPLE):,} in 12 units" in said
    assert "Left out 1 row(s) without a polygon, holding 7" in said


def test_a_chinese_table_whose_codes_are_split_over_two_columns(init):
    rows = [[code[:2], code[2:], 99_999, n] for code, n in zip(CODES, PEOPLE, strict=True)]
    study, said = init(boundaries(), table([["区", "街道", "面积", "人口"]], rows, "gbk"))
    assert study.census.levels[-1].counts.id == ["区", "街道"]
    assert f"{sum(PEOPLE):,} in 12 units" in said


def test_counts_in_the_boundaries(init):
    units = boundaries(AREA=np.full(12, 4e4), POP2020=PEOPLE)
    study, said = init(units, units)
    assert study.census.levels[-1].id == ["CODE"]
    assert f"2020: {sum(PEOPLE):,} in 12 units" in said


def test_boundaries_are_cut_to_the_region_that_the_table_covers(init):
    units = boundaries(STATE=["NO"] * 8 + ["SE"] * 4)
    study, said = init(units, table([["code", "people"]], zip(CODES[:8], PEOPLE, strict=False)))
    assert study.census.where == {"STATE": ["NO"]}
    assert f"{sum(PEOPLE[:8]):,} in 8 units" in said


def test_a_misspelt_id_is_reported_and_not_skipped(init):
    counts = table([["code", "people"]], zip([*CODES[:-1], "O34"], PEOPLE, strict=True))
    with pytest.raises(SystemExit, match=r"(?s)needs an edit.*'O34'.*034"):
        init(boundaries(), counts)
    assert load_study(Path("config.yaml")).census.levels[-1].counts.extra_rows == "error"


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (
            [["code", "people"]],
            [["x", 500], ["y", 600]],
            r"No column of counts.csv .* CODE \(011\)",
        ),
        ([], [], "No column of counts.csv"),
        ([["code", "name"]], [[code, "a"] for code in CODES], "no column of numbers"),
    ],
)
def test_nothing_is_written_for_a_table_of_something_else(init, header, rows, message):
    with pytest.raises(SystemExit, match=message):
        init(boundaries(), table(header, rows))
    assert not Path("config.yaml").exists()


def test_a_config_is_never_overwritten(init):
    Path("config.yaml").write_text("mine")
    with pytest.raises(SystemExit, match="exists already"):
        init(boundaries(), table([["code", "people"]], zip(CODES, PEOPLE, strict=True)))
    assert Path("config.yaml").read_text() == "mine"


def text_rows(name, encoding, delimiter):
    return list(csv.reader((TABLES / name).read_text(encoding).splitlines(), delimiter=delimiter))


def china():
    names = pd.read_excel(TABLES / "china_2010_A0101a.xls", header=None, engine="calamine")[0]
    return list(names[8:].dropna().str.replace(" ", ""))


def germany():
    rows = text_rows("germany_12411-0015.csv", "latin-1", ";")[6:-4]
    return [row[0] for row in rows if row[-1] != "-"]


def muenster():
    rows = text_rows("muenster_population_counts.csv", "latin-1", ";")[1:]
    return sorted({row[1][:2] for row in rows})


def pennsylvania():
    return [row[0][-12:] for row in text_rows("us_DECENNIALPL2020.P1-Data.csv", "utf-8", ",")[1:]]


@needs_shared
@pytest.mark.parametrize(
    ("name", "codes", "total"),
    [
        ("china_2010_A0101a.xls", china, "1,332,810,869 in 31"),
        ("germany_12411-0015.csv", germany, "2018: 82,691,139 in 400"),
        ("muenster_population_counts.csv", muenster, "2020: 312,969 in 45"),
        ("us_DECENNIALPL2020.P1-Data.csv", pennsylvania, "13,002,700 in 10,173"),
    ],
)
def test_published_tables(init, name, codes, total):
    assert total in init(boundaries(codes()), TABLES / name)[1]


@needs_shared
def test_the_proposal_for_cologne_is_the_case_s_own(init):
    case = SHARED / "cases" / "cologne"
    study, _ = init(case / "stadtteile.shp", case / "stadtteile_counts.csv")
    expected = load_study(case / "config.yaml")
    assert [each.id for each in study.census.levels] == [each.id for each in expected.census.levels]
    assert study.census.levels[-1].counts.value == expected.census.levels[-1].counts.value
