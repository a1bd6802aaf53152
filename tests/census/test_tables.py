import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from pydantic import ValidationError

from censusgrid.config.census import Counts
from censusgrid.errors import InputError
from censusgrid.io.tables.counts import read_counts

CLEAN = "id,pop\n001,1200\n002,34567\n010,0\n011,89\n"
EXPECTED = {"001": 1200, "002": 34567, "010": 0, "011": 89}


@pytest.fixture
def read(tmp_path):
    """Reads CSV text, a path, or a frame that stands for the boundaries."""

    def read(table, units=tuple(EXPECTED), at=2020, **settings):
        boundaries = pd.DataFrame()
        if isinstance(table, str):
            settings["path"] = tmp_path / "counts.csv"
            settings["path"].write_bytes(table.encode())
        elif isinstance(table, pd.DataFrame):
            boundaries = table
        else:
            settings["path"] = table
        spec = Counts.model_validate({"value": "pop", **settings})
        return read_counts(spec.at(at), at, list(units), boundaries, ["id"])

    return read


def write_workbook(path, **sheets):
    workbook = Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


class TestFiles:
    def test_a_clean_table_needs_no_note(self, read):
        table = read(CLEAN)
        assert (table.counts, table.notes) == (EXPECTED, [])

    @pytest.mark.parametrize(
        "text",
        [
            CLEAN.replace(",", ";"),
            CLEAN.replace(",", "\t"),
            CLEAN.replace(",", " | "),
            CLEAN.replace("\n", "\r\n"),
            CLEAN.replace("\n", "\r"),
            CLEAN.replace("\n", ",\n"),
            CLEAN.replace("\n", "\n\n,\n"),
            "\ufeff" + CLEAN,
            "Residents, by street; 2020\n\n" + CLEAN,
            "sep=;\n" + CLEAN.replace(",", ";"),
            CLEAN.replace("id,pop", " ID , Pop\u00a0"),
            CLEAN.replace("010,", "id,pop\n010,"),
            CLEAN + "\n____\nSource: Census Office, 2020\n* provisional, see page 4\n",
        ],
    )
    def test_layouts_of_a_text_file(self, read, text):
        assert read(text).counts == EXPECTED

    def test_the_encoding_is_never_guessed(self, read, tmp_path):
        path = tmp_path / "latin.csv"
        path.write_text("id,pop\nKöln,7\n", "cp1252")
        with pytest.raises(
            InputError, match=r"latin\.csv is not utf-8 text.*UTF-8 unless.*`encoding`"
        ):
            read(path, ["Köln"])
        assert read(path, ["Köln"], encoding="cp1252").counts == {"Köln": 7}

    def test_another_delimiter(self, read):
        assert read(CLEAN.replace(",", "^"), delimiter="^").counts == EXPECTED

    def test_files_are_stacked_whatever_their_format_and_column_order(self, read, tmp_path):
        paths = [tmp_path / name for name in ["a.tsv", "b.parquet", "c.xlsx"]]
        paths[0].write_text("pop\tid\n1200\t001\n")
        pd.DataFrame({"id": [2, 10], "POP": [34567, 0]}).set_index("id").to_parquet(paths[1])
        write_workbook(paths[2], Data=[["Title"], [], [None, "id", "pop"], [None, 11, 89.0]])
        assert read(paths).counts == EXPECTED

    def test_two_fitting_sheets_need_a_choice(self, read, tmp_path):
        header = ["id", "pop"]
        path = write_workbook(tmp_path / "a.xlsx", Old=[header, [1, 5]], New=[header, [1, 1.234]])
        with pytest.raises(InputError, match="Set `sheet` to one of: 'Old', 'New'"):
            read(path, ["1"])
        with pytest.raises(InputError, match=r"no sheet 'News' .did you mean 'New'"):
            read(path, ["1"], sheet="News")
        assert read(path, ["1"], sheet="new").counts == {"1": 1.234}

    def test_numbers_and_dates_as_headings(self, read, tmp_path):
        rows = [["id", 2010, datetime.date(2020, 11, 1)], ["NA", 5, 6]]
        path = write_workbook(tmp_path / "a.xlsx", Data=rows)
        value = {2010: 2010, 2020: "2020-11-01"}
        assert read(path, ["NA"], at=2010, value=value).counts == {"NA": 5}
        assert read(path, ["NA"], at=2020, value=value).counts == {"NA": 6}

    def test_columns_by_letter(self, read):
        text = "id,pop,pop\nA,1,2\n"
        with pytest.raises(InputError, match="`column B`, `column C`"):
            read(text, "A")
        assert read(text, "A", value="column C").counts == {"A": 2}
        assert read("A;1;2\n", "A", id="column A", value="column B").counts == {"A": 1}

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("", "is empty"),
            ("id,pop\n", "no rows below its header"),
            ("Title\nid;popn\nA;1\n", r"no column 'pop' .did you mean 'popn'.*be: id, popn\."),
            ("id,pop\nA,1,200\n", "row 2 has 3 cells, but the header has 2"),
            ("id,pop,remark\nA,1,200,\nB,5,\n", "row 2 has 4 cells"),
            ('id,pop\nA,"1\nB,2\n', "unclosed quote"),
        ],
    )
    def test_broken_text_is_refused(self, read, text, message):
        with pytest.raises(InputError, match=message):
            read(text, "AB")

    @pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet", "a.pdf"])
    def test_unreadable_files_are_named(self, read, tmp_path, name):
        (tmp_path / name).write_text(CLEAN)
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)

    def test_a_missing_file_is_named(self, read, tmp_path):
        with pytest.raises(InputError, match=r"gone\.csv cannot be read"):
            read(tmp_path / "gone.csv")


class TestNumbers:
    @pytest.mark.parametrize(
        ("cell", "count"),
        [
            ("1 234", 1234),
            ("1\u202f234\u202f567", 1234567),
            ("1'234", 1234),
            ("1,234,567", 1234567),
            ("1.234.567", 1234567),
            ("12,34,567", 1234567),
            ("1.234,5", 1234.5),
            ("1,234.5", 1234.5),
            ("12,5", 12.5),
            ("0.125", 0.125),
            ("1234.567", 1234.567),
            ("1.2E+03", 1200),
            ("+7", 7),
            ("\uff11\uff12\uff0e\uff15", 12.5),
        ],
    )
    def test_spellings(self, read, cell, count):
        assert read(f"id;pop\nA;{cell}\n", "A").counts == {"A": count}

    def test_an_ambiguous_count_names_file_cell_and_setting(self, read):
        text = "id;pop\nA;987\nB;1.234\n"
        with pytest.raises(InputError, match=r"counts\.csv, row 3, column 'pop': '1.234'.*decimal"):
            read(text, "AB")
        assert read(text, "AB", decimal=",").counts == {"A": 987, "B": 1234}
        assert read(text, "AB", decimal=".").counts == {"A": 987, "B": 1.234}

    def test_other_counts_settle_the_decimal_mark(self, read):
        table = read("id;pop\nA;1.234.567\nB;1.234\n", "AB")
        assert table.counts == {"A": 1234567, "B": 1234}
        assert table.notes == ["Read counts like '1.234' as 1234, as the file's other counts show."]

    @pytest.mark.parametrize("rest", ["B;1,5\nC;1.5\n", "B;1\nC;2\nVersion: ;1.5\n"])
    def test_contradictions_and_footnotes_settle_nothing(self, read, rest):
        with pytest.raises(InputError, match="`decimal"):
            read(f"id;pop\nA;1.234\n{rest}", "ABC")

    def test_a_count_that_contradicts_the_setting(self, read):
        with pytest.raises(InputError, match="is not a number with `decimal"):
            read("id;pop\nA;12.5\n", "A", decimal=",")

    @pytest.mark.parametrize("cell", ["", " ", "-", "\u2013", "n/a", "NA", "#N/A", "…", ":", "x"])
    def test_unknown_is_not_zero(self, read, cell):
        assert read(f"id,pop\nA,{cell}\nB,0\n", "AB").counts == {"B": 0}

    def test_flagged_values_are_counts(self, read):
        table = read("id;pop\nA;2000 p\nB;3 000 bep\nC;40 (r)\nD;5E\nE;: c\n", "ABCDE")
        assert table.counts == {"A": 2000, "B": 3000, "C": 40, "D": 5}
        assert table.notes[0] == "Read 4 count(s) that have a flag, such as '2000 p'."

    def test_a_dash_is_zero_where_the_setting_says_so(self, read):
        text = "id,pop\nA,-\nB,\u2013\nC,.\nD,\nE,4\nDissolved,-\n"
        assert read(text, "ABCDE", dash="zero").counts == {"A": 0, "B": 0, "E": 4}

    @pytest.mark.parametrize(
        "cell", ["5 m", "5 k", "5 bn", "123¹", "120*", "<5", "12 34", "5%", "1_000", "many"]
    )
    def test_other_text_is_refused(self, read, cell):
        with pytest.raises(InputError, match=r"row 2, column 'pop'.*is not a number"):
            read(f"id,pop\nA,{cell}\n", "A")

    @pytest.mark.parametrize("cell", ["-999", "\u22125", "inf", "1e999"])
    def test_impossible_counts_are_refused_unless_they_mean_unknown(self, read, cell):
        text = f"id,pop\nA,{cell}\nB,2\n"
        with pytest.raises(InputError, match="negative or infinite, but A has"):
            read(text, "AB")
        assert read(text, "AB", unknown_values=cell).counts == {"B": 2}


class TestIds:
    @pytest.mark.parametrize("cell", ["1001", "1001.0", " 01001 ", "'01001", '="01001"', "1,001"])
    def test_spellings_of_a_code(self, read, cell):
        assert read(f"id;pop\n{cell};5\n", ["01001"]).counts == {"01001": 5}

    def test_names_match_without_case_and_spaces(self, read):
        table = read("id,pop\nKO\u0308LN,1\n北  京,2\n", ["Köln", "北京"])
        assert table.counts == {"Köln": 1, "北京": 2}

    def test_exact_spellings_stay_apart(self, read):
        assert read("id,pop\n01,1\n001,2\n", ["001", "01"]).counts == {"01": 1, "001": 2}

    def test_a_code_that_fits_two_units(self, read):
        text, units = "id,pop\n1,5\n", ["01", "001"]
        with pytest.raises(InputError, match="row 2: the id '1' could be '01' or '001'"):
            read(text, units)
        assert read(text, units, id_widths=3, absent_rows="unknown").counts == {"001": 5}

    def test_a_parent_row_is_not_taken_for_its_child(self, read):
        assert read("id,pop\n01,90\n001,2\n", ["001"], extra_rows="skip").counts == {"001": 2}

    @pytest.mark.parametrize("rows", ["01,001,5\n01,011,6\n2A,001,7", "1,1.0,5\n1,11.0,6\n2A,1,7"])
    def test_split_codes(self, read, rows):
        table = read(f"a,b,pop\n{rows}", ["01001", "01011", "2A001"], id=["a", "b"])
        assert table.counts == {"01001": 5, "01011": 6, "2A001": 7}

    def test_split_codes_that_join_in_two_ways(self, read):
        text, units = "a,b,pop\n1,1,5\n", ["11", "101"]
        settings = {"id": ["a", "b"], "absent_rows": "unknown"}
        with pytest.raises(InputError, match="`id_widths`"):
            read(text, units, **settings)
        assert read(text, units, id_widths=[1, 2], **settings).counts == {"101": 5}

    def test_a_pattern_cuts_the_id_out(self, read):
        assert read("id,pop\n13 Dom,5\n", ["13"], id_pattern=r"^(\d+) ").counts == {"13": 5}


class TestRowsAndPolygons:
    @pytest.mark.parametrize("row", ["Total,35856", "合  计,35856", ",35856", "999,35856"])
    def test_total_rows_are_left_out(self, read, row):
        table = read(CLEAN + row)
        assert table.counts == EXPECTED
        assert table.notes == ["Left out counts.csv, row 6 as a total of 35856."]

    def test_a_total_may_be_rounded_but_may_not_hold_other_people(self, read):
        assert read(CLEAN + "Grand total,35860").counts == EXPECTED
        with pytest.raises(InputError, match="'Grand total' in row 6 with 40000"):
            read(CLEAN + "Grand total,40000")

    def test_subtotals_are_left_out_in_one_note(self, read):
        text = "id,pop\nA,10\nB,25\nTotal north,35\nC,7\nD,9\nTotal south,16\nTotal,51\n"
        table = read(text, "ABCD")
        assert (sum(table.counts.values()), len(table.notes)) == (51, 1)

    @pytest.mark.parametrize(
        "row",
        [
            "*Homeless,5000",
            "# Abroad,2000",
            "a) Ships,5000",
            "Other: barracks,2020",
            "Total homeless,4500",
            "Homeless,about 5000",
            "Homeless,more than 5000",
            "Homeless,<5",
            "Homeless,5000 p",
            "Homeless, in shelters,5000",
        ],
    )
    def test_no_look_makes_a_count_a_footnote(self, read, row):
        with pytest.raises(InputError, match=r"rows without a polygon: .* in row 5"):
            read(f"id,pop\nA,1000\nB,2000\nC,3000\n{row}", "ABC")

    @pytest.mark.parametrize("row", ["C,3", ",4", "C,12*", "Altai sum,9"])
    def test_no_count_is_dropped_unasked(self, read, row):
        with pytest.raises(InputError, match=r"rows without a polygon: .* in row 4"):
            read(f"id,pop\nA,1\nB,2\n{row}", "AB")

    def test_a_count_in_a_row_that_lacks_a_cell_is_no_footnote(self, read):
        with pytest.raises(InputError, match="rows without a polygon: 'Homeless' in row 3"):
            read("id,name,pop\nA,Alder,1\nHomeless,5000\n", "A")

    def test_a_row_like_the_others_is_no_footnote(self, read):
        with pytest.raises(InputError, match="rows without a polygon: 'B'"):
            read("item,id,pop\nP1: all,A,1\nP1: all,B,2\n", "A")

    def test_a_misspelt_name_gets_a_suggestion_and_a_remedy(self, read):
        text, units = "id,pop\nGulou,1\nXuanwo,2\n", ["Gulou", "Xuanwu"]
        with pytest.raises(InputError, match=r"'Xuanwo' in row 3 .did you mean 'Xuanwu'"):
            read(text, units)
        assert read(text, units, merge_into={"Xuanwo": "Xuanwu"}).counts["Xuanwu"] == 2

    def test_a_zone_without_a_polygon(self, read):
        text = CLEAN + "400,50\n"
        merged = read(text, merge_into={400: 2})
        assert merged.counts == EXPECTED | {"002": 34617}
        assert merged.notes == ["Gave the count of 400 to 002, as `merge_into` says."]
        assert read(text, skip_ids=400).counts == EXPECTED
        with pytest.raises(InputError, match="`merge_into` names '77'"):
            read(text, merge_into={400: 77})

    def test_a_table_that_covers_more(self, read):
        table = read(CLEAN, ["001", "010"], extra_rows="skip")
        assert table.counts == {"001": 1200, "010": 0}
        assert "2 row(s) without a polygon, holding 34,656" in table.notes[0]

    def test_no_setting_excuses_ids_of_another_kind(self, read):
        with pytest.raises(InputError, match="rows without a polygon"):
            read(CLEAN, "AB", extra_rows="skip", absent_rows="unknown")

    def test_polygons_without_a_row(self, read):
        text = "id,pop\nA,1\nB,-\n"
        with pytest.raises(InputError, match="for the polygons C, D"):
            read(text, "ABCD")
        assert read(text, "ABC", absent_rows="unknown").counts == {"A": 1}
        assert read(text, "ABC", absent_rows="zero").counts == {"A": 1, "C": 0}

    def test_a_table_without_any_unit_is_not_all_zeros(self, read):
        with pytest.raises(InputError, match="no row in 2020 for any polygon"):
            read("id,pop\nNo data found\n", "AB", absent_rows="zero")

    def test_repeated_rows(self, read):
        text = "id,pop\nA,3\nA,3\nB,1\nB,\n"
        with pytest.raises(InputError, match=r"duplicate rows for A \(rows 2, 3\), B"):
            read(text, "AB")
        assert read(text, "AB", repeated_rows="sum").counts == {"A": 6}
        assert read(text, "AB", repeated_rows="once").counts == {"A": 3, "B": 1}

    def test_a_column_of_the_boundaries(self, read):
        boundaries = pd.DataFrame({"ID": [1.0, 1.0, 2.0, 3.0], "pop": [9, 9, 4, np.nan]})
        assert read(boundaries, "123").counts == {"1": 9, "2": 4}
        boundaries.loc[0, "pop"] = 2
        with pytest.raises(InputError, match=r"different counts for 1 .*`repeated_rows: sum`"):
            read(boundaries, "123")
        assert read(boundaries, "123", repeated_rows="sum").counts == {"1": 11, "2": 4}


class TestLongTables:
    BY_SEX = "year,id,sex,pop\n2010,A,Total,5\n2020,A, total,7\n2020,A,F,4\n2020,A,M,3\n"

    @pytest.mark.parametrize(
        "date", ["2020", "2020.0", "31.12.2020", "2020-11-01T00:00", "20201101", "2020年", "2,020"]
    )
    def test_dates_as_years(self, read, date):
        assert read(f"t;id;pop\n2010;A;5\n{date};A;7\n", "A", year="t").counts == {"A": 7}

    def test_stored_dates(self, read, tmp_path):
        dates = pd.to_datetime(["2010-11-01", "2020-11-01"])
        pd.DataFrame({"t": dates, "id": "A", "pop": [5, 7]}).to_parquet(tmp_path / "a.parquet")
        assert read(tmp_path / "a.parquet", "A", year="t").counts == {"A": 7}
        assert read(tmp_path / "a.parquet", "A", where={"t": "2010-11-01"}).counts == {"A": 5}

    @pytest.mark.parametrize("date", ["", "12/31/20", "2019-2020"])
    def test_an_unclear_year(self, read, date):
        with pytest.raises(InputError, match=r"row 3: .* does not name one four-digit year"):
            read(f"t,id,pop\n2020,A,5\n{date},B,7\n", "AB", year="t", absent_rows="unknown")

    def test_where(self, read):
        assert read(self.BY_SEX, "A", year="year", where={"SEX": "total"}).counts == {"A": 7}
        parts = read(self.BY_SEX, "A", year="year", where={"sex": list("FMD")}, repeated_rows="sum")
        assert parts.counts == {"A": 7}
        assert parts.notes[0] == "`where` found no row whose 'sex' is D."
        with pytest.raises(InputError, match=r"'sex' is never 'all'.*holds: Total, total, F, M"):
            read(self.BY_SEX, "A", year="year", where={"sex": "all"})

    def test_a_year_without_rows(self, read):
        text = self.BY_SEX + "Revised in 2015\n"
        for rule in ["error", "zero"]:
            with pytest.raises(InputError, match=r"no row for 2015\. Its years are: 2010, 2020\."):
                read(text, "A", at=2015, year="year", absent_rows=rule)
        assert read(text, "A", at=2015, year="year", absent_rows="unknown").counts == {}

    def test_two_dates_of_one_year_are_never_summed(self, read):
        text = "t,id,pop\n2020-06-30,A,5\n2020-12-31,A,7\n"
        with pytest.raises(InputError, match="several dates of one year"):
            read(text, "A", year="t", repeated_rows="sum")
        assert read(text, "A", year="t", where={"t": "2020-12-31"}).counts == {"A": 7}


class TestTotalsAmongSummedRows:
    """`people` has a unit, a sex and an age as its axes, so its sums are the right answers."""

    UNITS = tuple(f"U{number}" for number in range(12))
    SEXES = (("F", [0]), ("M", [1]), ("T", [0, 1]))
    AGES = tuple((f"Y{age}", [age]) for age in range(6))
    BANDS = (("young", [0, 1, 2]), ("old", [3, 4, 5]))
    ALL = (("all", list(range(6))),)

    @pytest.fixture
    def people(self):
        return np.random.default_rng(1).integers(20, 900, (12, 2, 6))

    def rows(self, people, sexes, ages):
        return pd.DataFrame(
            [
                (unit, sex, age, people[at][of_sex][:, of_age].sum())
                for at, unit in enumerate(self.UNITS)
                for sex, of_sex in sexes
                for age, of_age in ages
            ],
            columns=["id", "sex", "age", "pop"],
        )

    def summed(self, read, rows, **settings):
        table = read(rows.to_csv(index=False), self.UNITS, repeated_rows="sum", **settings)
        return [table.counts.get(unit) for unit in self.UNITS]

    @pytest.mark.parametrize("sexes", [SEXES, SEXES[:2], SEXES[2:]])
    @pytest.mark.parametrize(
        "ages",
        [
            AGES,
            ALL,
            AGES + ALL,
            AGES + BANDS,
            AGES + BANDS[:1] + (("adult", [2, 3, 4, 5]),) + ALL,
            ALL + BANDS + AGES,
        ],
    )
    def test_everyone_is_counted_once(self, read, people, sexes, ages):
        rows = self.rows(people, sexes, ages).sample(frac=1, random_state=0)
        rows["last_year"] = rows["pop"] * 2
        assert self.summed(read, rows) == people.sum(axis=(1, 2)).tolist()

    @pytest.mark.parametrize("step", [5, 10])
    def test_a_rounded_total_is_preferred_to_its_rounded_parts(self, read, people, step):
        rows = self.rows(people, self.SEXES, self.AGES + self.ALL)
        rows["pop"] = (rows["pop"] / step).round() * step
        assert self.summed(read, rows) == rows.query("sex == 'T' and age == 'all'")["pop"].tolist()

    @pytest.mark.parametrize("seed", range(12))
    def test_a_total_that_drowns_in_its_rounding_is_never_added(self, read, seed):
        people = np.random.default_rng(seed).poisson(2 + seed % 4, (12, 2, 6))
        rows = self.rows(people, (("a", [0]), ("b", [1]), ("c", [0, 1])), self.AGES)
        rows["pop"] = (rows["pop"] / 10).round() * 10
        with pytest.raises(InputError, match="may hold totals"):
            self.summed(read, rows)

    def test_two_breakdowns_in_one_column(self, read, people):
        by_sex = self.rows(people, self.SEXES, self.ALL).drop(columns="age")
        by_age = self.rows(people, self.SEXES[2:], self.BANDS).drop(columns="sex")
        rows = pd.concat([by_sex, by_age.rename(columns={"age": "sex"})])
        assert self.summed(read, rows) == people.sum(axis=(1, 2)).tolist()
        with pytest.raises(InputError, match="may hold totals"):
            self.summed(read, rows[rows["sex"] != "T"])

    def test_parts_and_totals_stand_in_for_each_other(self, read, people):
        rows = self.rows(people, self.SEXES, self.ALL).astype({"pop": object})
        rows.loc[[0, 5], "pop"] = ":"
        assert self.summed(read, rows.drop([8, 9, 10])) == people.sum(axis=(1, 2)).tolist()

    @pytest.mark.parametrize("labelled", [True, False])
    def test_parts_that_differ_from_unit_to_unit(self, read, people, labelled):
        villages = [each.ravel()[: at + 1] for at, each in enumerate(people)]
        rows = [
            (unit, f"{unit} place {at}" * labelled, count)
            for unit, each in zip(self.UNITS, villages, strict=True)
            for at, count in enumerate([each.sum(), *each])
        ]
        rows = pd.DataFrame(rows, columns=["id", "place", "pop"])
        for table in (rows, rows[rows.duplicated("id")]):
            assert self.summed(read, table) == list(map(sum, villages))

    def test_subtotals_of_places_need_a_grand_total(self, read, people):
        rows = [
            (unit, f"{unit} {half} {at}", count)
            for unit, halves in zip(self.UNITS, people, strict=True)
            for half, each in enumerate(halves)
            for at, count in enumerate([each.sum(), *each])
        ]
        with pytest.raises(InputError, match="sum of the rows next to it"):
            self.summed(read, pd.DataFrame(rows, columns=["id", "place", "pop"]))
        totals = people.sum(axis=(1, 2)).tolist()
        rows += zip(self.UNITS, self.UNITS, totals, strict=True)
        assert self.summed(read, pd.DataFrame(rows, columns=["id", "place", "pop"])) == totals

    def test_a_group_that_is_nowhere_known_leaves_the_total_known(self, read, people):
        rows = self.rows(people, self.SEXES, self.ALL)
        rows = pd.concat([rows, rows[rows.sex == "T"].assign(sex="UNK", pop=":")])
        assert self.summed(read, rows) == people.sum(axis=(1, 2)).tolist()

    def test_labels_inside_the_id(self, read, people):
        rows = self.rows(people, self.SEXES, self.AGES + self.ALL)
        keyed = pd.DataFrame({"id": rows.sex + "," + rows.age + "," + rows.id, "pop": rows["pop"]})
        assert self.summed(read, keyed, id_pattern=r",(\w+)$") == people.sum(axis=(1, 2)).tolist()

    def test_small_parts_that_add_up_here_and_there_are_parts(self, read):
        people = np.random.default_rng(2).poisson([1, 1, 3], (200, 3))
        text = "".join(
            f"{u},{k},{n}\n" for u, each in enumerate(people) for k, n in enumerate(each)
        )
        table = read(f"id,kind,pop\n{text}", map(str, range(200)), repeated_rows="sum")
        assert sum(table.counts.values()) == people.sum()

    @pytest.mark.parametrize(
        "rows",
        [
            "A,x,1 A,y,1 A,z,2 B,x,1 B,y,1 B,z,2",
            "A,,1 A,,1 A,,2 B,,7",
            "A,T,900 A,F,470 B,T,400 B,F,190",
            "A,,100 A,,200 A,,300 A,,400 A,,500 B,,200 B,,400 B,,600 B,,800 B,,1000",
            "A,Total,900 A,foreign,70 B,Total,400 B,foreign,30",
            "A,T,900 A,F,460 A,M,440 A,foreign,70 B,T,4100 B,F,2030 B,M,2070 B,foreign,30",
            "A,T,9100 A,F,4600 A,M,4400 B,T,4150 B,F,2030 B,M,2070",
        ],
    )
    def test_unclear_arithmetic_is_the_user_s_to_settle(self, read, rows):
        text = "\n".join(["id,kind,pop", *rows.split()])
        with pytest.raises(InputError, match=r"may hold totals.*`where`.*sum_all"):
            read(text, "AB", repeated_rows="sum")
        everything = sum(int(row.split(",")[2]) for row in rows.split())
        assert sum(read(text, "AB", repeated_rows="sum_all").counts.values()) == everything

    def test_a_national_total_by_sex(self, read, people):
        rows = self.rows(people, self.SEXES, self.ALL)
        nation = rows.groupby(["sex", "age"], as_index=False)["pop"].sum().assign(id="ZZ")
        assert sum(self.summed(read, pd.concat([rows, nation]).sort_values("sex"))) == people.sum()


@pytest.mark.parametrize(
    "setting", [{"encoding": "ansii"}, {"id_pattern": "US"}, {"id_pattern": "("}, {"delimiter": ""}]
)
def test_unusable_settings_fail_validation(setting):
    with pytest.raises(ValidationError):
        Counts.model_validate({"value": "pop", **setting})
