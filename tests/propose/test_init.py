"""`censusgrid init`, on made-up tables and on those that offices publish."""

import csv
import shlex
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
from censusgrid.plan.timeline import resolve

SHARED = Path(__file__).parents[3] / "shared"
TABLES = SHARED / "formats" / "census"
needs_shared = pytest.mark.skipif(not TABLES.is_dir(), reason="the real files are not in ../shared")

LATIN = "--counts-encoding latin-1"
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
        return resolve(load_study(Path("config.yaml"))), capsys.readouterr().out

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
    arguments = [boundaries(), counts]
    for asked, answer in [
        ("UTF-8 unless.*--counts-encoding", ["--counts-encoding", "cp1252"]),
        (rf"--year 2020  \({sum(PEOPLE):,}\).*--year 2015", ["--year", "2020"]),
        ("--skip-extra-rows .*holding 7", ["--skip-extra-rows"]),
    ]:
        with pytest.raises(SystemExit, match=f"(?s){asked}"):
            init(*arguments)
        arguments += answer
    study, said = init(*arguments)
    assert study.years == [2020]
    assert f"2020: {sum(PEOPLE):,} in 12 units" in said
    assert "Left out 1 row(s) without a polygon, holding 7" in said


def test_a_chinese_table_whose_codes_are_split_over_two_columns(init):
    rows = [[code[:2], code[2:], 99_999, n] for code, n in zip(CODES, PEOPLE, strict=True)]
    study, said = init(boundaries(), table([["区", "街道", "面积", "人口"]], rows))
    assert study.census.levels[-1].counts.id == ["区", "街道"]
    assert f"{sum(PEOPLE):,} in 12 units" in said


def columns(**named):
    return table([list(named)], zip(*named.values(), strict=True))


NAMES = "Alder Birch Cedar Dale Elm Fir Glen Holly Ivy Juniper Kale Larch".split()  # noqa: SIM905
SOME = [300 + 7 * index**2 for index in range(12)]
REST = [whole - part for whole, part in zip(PEOPLE, SOME, strict=True)]
MOST = [each - 20 for each in PEOPLE]
RIGHT = f"{sum(PEOPLE):,} in 12 units"


@pytest.mark.parametrize(
    "others",
    [
        {"urban": SOME, "rural": REST},
        {"male": SOME, "households": REST, "area": [99_999] * 12},
        {"rank": range(12, 0, -1)},
    ],
)
def test_a_count_without_a_rival_is_taken(init, others):
    assert RIGHT in init(boundaries(), columns(code=CODES, **others, population=PEOPLE))[1]


def test_a_total_above_its_labelled_subgroups(init):
    labels = ["Geography", " !!Total:!!Population of one race:", " !!Total:"]
    rows = zip([f"0500000US{code}" for code in CODES], MOST, PEOPLE, strict=True)
    assert RIGHT in init(boundaries(), table([["GEO_ID", "P2", "P1"], labels], rows))[1]


@pytest.mark.parametrize(
    ("named", "answer", "year"),
    [
        ({"Residents 2010": MOST, "Census 2020": PEOPLE}, ["--year", "2020"], "2020"),
        ({"Population": MOST, "P2020": PEOPLE}, ["--count", "P2020"], "2020"),
        ({"a": MOST, "b": PEOPLE}, ["--count", "column C", "--year", "2011"], "2011"),
        ({"pop usual": MOST, "away": [20] * 12, "pop": PEOPLE}, ["--count", "pop"], "All"),
        (
            {"foreign population": SOME, "population of area": PEOPLE},
            ["--count", "column C"],
            "All",
        ),
    ],
)
def test_rival_counts_are_listed_with_their_totals(init, named, answer, year):
    files = boundaries(), columns(code=CODES, **named)
    with pytest.raises(SystemExit) as asked:
        init(*files)
    for name, values in named.items():
        assert f"--count {shlex.quote(name)}  ({sum(values):,})" in str(asked.value)
    assert f"{year}: {RIGHT}" in init(*files, *answer)[1]


@pytest.mark.parametrize(
    ("dated", "count", "year"),
    [("exported", "pop 2011", "2011"), ("Last updated", "pop", "All"), ("date", "pop", "2024")],
)
def test_the_date_of_the_file_is_not_that_of_the_counts(init, dated, count, year):
    counts = columns(code=CODES, **{dated: ["2024-01-05"] * 12, count: PEOPLE})
    assert f"{year}: {RIGHT}" in init(boundaries(), counts)[1]


def test_a_rate_is_a_count_only_on_request(init):
    with pytest.raises(SystemExit, match="--count 'Population density'"):
        init(boundaries(), columns(code=CODES, **{"Population density": SOME}))


@pytest.mark.parametrize("joint", [":", " : "])
def test_a_code_with_letters_before_its_name(init, joint):
    codes = [f"E{code}" for code in CODES]
    areas = map(joint.join, zip(codes, NAMES, strict=True))
    assert RIGHT in init(boundaries(codes), columns(area=list(areas), pop=PEOPLE))[1]


def test_a_year_that_the_count_does_not_have(init):
    with pytest.raises(SystemExit, match="--year 2010"):
        init(boundaries(), columns(code=CODES, pop2010=PEOPLE), "--year", "2020")


def test_rows_by_group_need_a_total_or_an_answer(init):
    parts = {"code": CODES * 2, "sex": [*"1" * 12, *"2" * 12], "n": SOME + REST}
    with pytest.raises(SystemExit, match=rf"--where sex=1  \({sum(SOME):,}\)"):
        init(boundaries(), columns(**parts))
    assert RIGHT in init(boundaries(), "counts.csv", "--where", "sex=1", "--where", "sex=2")[1]
    Path("config.yaml").unlink()
    counts = columns(code=CODES * 3, sex=[*parts["sex"], *"9" * 12], n=SOME + REST + PEOPLE)
    assert RIGHT in init(boundaries(), counts)[1]


def test_eurostat_s_keys_and_flags(init):
    rows = [[f"A,T,ZZ{code}", f"{n} p"] for code, n in zip(CODES, PEOPLE, strict=True)]
    counts = table([["freq,sex,geo\\TIME_PERIOD", "2021 "]], rows, delimiter="\t")
    assert f"2021: {RIGHT}" in init(boundaries([f"ZZ{code}" for code in CODES]), counts)[1]


@pytest.mark.parametrize("states", [["08"] * 12, ["08"] * 6 + ["09"] * 6])
def test_small_numbers_that_match_by_chance_are_no_join(init, states):
    counts = columns(Place=range(1, 13), County=[f"{n} County" for n in NAMES], pop=PEOPLE)
    units = boundaries(STATE=states, NAME=NAMES)
    gpd.read_parquet(units).drop(columns="OBJECTID").to_parquet(units)
    with pytest.raises(SystemExit, match="No column"):
        init(units, counts)


def test_row_numbers_are_joined_only_on_request(init):
    files = boundaries(), columns(rank=range(1, 13), pop=PEOPLE)
    with pytest.raises(SystemExit, match="--id rank --unit-id OBJECTID"):
        init(*files)
    assert RIGHT in init(*files, "--id", "rank", "--unit-id", "OBJECTID")[1]


@pytest.mark.parametrize(
    ("names", "unit"), [([*NAMES[:11], "Alder"], "CODE"), (NAMES[::-1], "NAME")]
)
def test_codes_from_1_are_preferred_unless_the_names_contradict_them(init, names, unit):
    units = boundaries(list(range(1, 13)), NAME=names if unit == "CODE" else NAMES)
    study, said = init(units, columns(district=range(1, 13), name=names, pop=PEOPLE))
    assert (study.census.levels[-1].id, RIGHT in said) == ([unit], True)


def test_two_joins_that_disagree(init):
    files = boundaries(), columns(old=CODES[::-1], new=CODES, pop=PEOPLE)
    with pytest.raises(SystemExit, match=r"(?s)--id old .*12 of 12 units.*--id new"):
        init(*files)
    assert init(*files, "--id", "new")[0].census.levels[-1].counts.id == ["new"]


def test_polygons_that_each_state_the_count_of_their_district(init):
    units = boundaries(DISTRICT=[f"D{code[:2]}" for code in CODES], POP=np.repeat([50, 60, 70], 4))
    with pytest.raises(SystemExit, match=r"--unit-id DISTRICT  \(180 in 3 units"):
        init(units, units)
    assert "180 in 3 units" in init(units, units, "--unit-id", "DISTRICT")[1]


@pytest.mark.parametrize("heading", ["TOTAL", "P1"])
def test_a_count_that_both_files_hold_is_not_taken_for_the_id(init, heading):
    named = {heading: PEOPLE, "foreign population": SOME}
    units = boundaries(NAMES, **named)
    for counts in (units, columns(name=NAMES, **named)):
        with pytest.raises(SystemExit, match=f"--count {heading}"):
            init(units, counts)


def test_an_undated_column_does_not_stand_in_for_a_missing_year(init):
    with pytest.raises(SystemExit, match="Which column"):
        init(boundaries(), columns(code=CODES, pop2010=PEOPLE, other=SOME), "--year", "2020")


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
    ("name", "codes", "answers", "total"),
    [
        ("china_2010_A0101a.xls", china, "--count 'column E'", "1,332,810,869 in 31"),
        ("germany_12411-0015.csv", germany, LATIN + " --year 2018", "2018: 82,691,139 in 400"),
        ("muenster_population_counts.csv", muenster, LATIN + " --year 2020", "2020: 312,969 in 45"),
        ("us_DECENNIALPL2020.P1-Data.csv", pennsylvania, "", "13,002,700 in 10,173"),
    ],
)
def test_published_tables(init, name, codes, answers, total):
    assert total in init(boundaries(codes()), TABLES / name, *shlex.split(answers))[1]


@needs_shared
def test_the_proposal_for_cologne_is_the_case_s_own(init):
    case = SHARED / "cases" / "cologne"
    study, _ = init(case / "stadtteile.shp", case / "stadtteile_counts.csv")
    expected = load_study(case / "config.yaml")
    assert [each.id for each in study.census.levels] == [each.id for each in expected.census.levels]
    assert study.census.levels[-1].counts.value == expected.census.levels[-1].counts.value
