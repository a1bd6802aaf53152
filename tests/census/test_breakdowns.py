"""Groups such as ages, on cases worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from builders.runs import write_config
from builders.strips import strip_bands, strip_grids, strip_settings
from builders.studies import prepare_settings
from numpy.testing import assert_allclose

from censusgrid.census.breakdowns import StatedGroups, reconcile_groups
from censusgrid.census.reconcile import reconcile
from censusgrid.census.zones import Hierarchy, Tier
from censusgrid.config.loading import load_study
from censusgrid.errors import BrokenPromiseError, InputError
from censusgrid.outputs.grids import verify

SEX = {"value": "n", "breakdowns": {"sex": ["f", "m"]}}
STREETS = "street,n,f,m a,10,4,6 b,30,20,10 c,0,0,0 d,8,0,8"
BANDS = [[10, 30, 0, 8], [4, 20, 0, 0], [6, 10, 0, 8]]
ROWS = "a,F,4 a,M,6 b,F,20 b,M,10 c,F,0 c,M,0 d,F,0 d,M,8"
SHUFFLED = "d,M,8 a,F,4 b,M,10 b,F,20 a,M,6"
LEFT_OUT = {"skip_ids": "x", "absent_rows": "zero"}
BY_ROW = {"value": "n", "breakdowns": {"sex": {"by": "sex", "groups": {"f": "F", "m": "M"}}}}


def mapped(folder, census=None, control=None, **tables):
    path, counts = strip_grids(folder, tables, census, years=[2020], control=control)[2020]
    return strip_bands(path), " | ".join(counts.notes)


@pytest.mark.parametrize(
    "table",
    [
        (STREETS, SEX),
        (f"{STREETS} Total,48,24,24", SEX),
        ("street,n,f,m a,,4,6 b,30,,10 c,0,-,- d,8,-,8", SEX),
        (f"street,sex,n {ROWS}", BY_ROW | {"repeated_rows": "sum"}),
        (f"street,sex,n {SHUFFLED}", BY_ROW | {"repeated_rows": "sum", "absent_rows": "zero"}),
        ("street,n,f,m d,8,0,8 b,9,5,4 a,10,4,6 b,21,15,6 c,0,0,0", SEX | {"repeated_rows": "sum"}),
        (
            f"street,sex,n {ROWS} a,T,10 b,T,30 c,T,0 d,T,8",
            BY_ROW | {"repeated_rows": "sum"},
        ),
        (f"{STREETS} a,10,4,6", SEX | {"repeated_rows": "once"}),
        ("street,n,f,m a,10,4,6 x,9,1,8 b,30,20,10 d,8,0,8", SEX | LEFT_OUT),
        (f"street,sex,n {ROWS} a,T,10 b,T,30 c,T,0 d,T,8", BY_ROW | {"where": {"sex": "T"}}),
        (
            "street,n,girls,women,m a,10,1,3,6 b,30,5,15,10 c,0,0,0,0 d,8,0,0,8",
            SEX | {"breakdowns": {"sex": {"f": {2020: ["girls", "women"]}, "m": "m"}}},
        ),
    ],
    ids=[
        "wide",
        "total row",
        "gaps",
        "long",
        "long without zeros",
        "parts",
        "total rows among the summed",
        "copies",
        "skipped and absent",
        "long with totals",
        "summed columns",
    ],
)
def test_each_form_of_table_gives_the_same_bands(tmp_path, table):
    assert_allclose(mapped(tmp_path, street=table)[0], BANDS)


def test_a_bad_cell_of_a_later_group_is_named(tmp_path):
    with pytest.raises(InputError, match="row 3, column 'm': 'ten' is not a number"):
        mapped(tmp_path, street=(STREETS.replace("20,10", "20,ten"), SEX))


def test_a_breakdown_may_have_its_own_table_and_any_names(tmp_path):
    (tmp_path / "ages.csv").write_text("code;x;y\na;1;9\nb;3;27\nc;0;0\nd;8;0\n")
    names = {"<5 & 儿童": "x", '=1+1, "old"': "y"}
    age = {"path": "ages.csv", "id": "code", "groups": names}
    keys = SEX | {"breakdowns": SEX["breakdowns"] | {"age": age}}
    path, _ = strip_grids(tmp_path, {"street": (STREETS, keys)})[0]
    assert_allclose(strip_bands(path), [*BANDS, [1, 3, 0, 8], [9, 27, 0, 0]])
    assert_allclose(strip_bands(path.with_name("200m.tif"))[3:], [[4, 8], [36, 0]])
    with rasterio.open(path) as raster:
        assert raster.descriptions[1:] == ("sex: f", "sex: m", *(f"age: {name}" for name in names))
        assert [raster.tags(band)["group"] for band in (4, 5)] == list(names)


def test_forty_groups_are_the_same_whatever_the_windows_and_threads(tmp_path):
    people = np.random.default_rng(0).integers(0, 99, (4, 40))
    ages = [f"age{index}" for index in range(40)]
    rows = [
        ["street", "n", *ages],
        *([s, p.sum(), *p] for s, p in zip("abcd", people, strict=True)),
    ]
    table = " ".join(",".join(map(str, row)) for row in rows)
    keys = {"value": "n", "breakdowns": {"age": ages}}
    settings, bands = strip_settings(tmp_path, {"street": (table, keys)}), []
    for options in ({}, {"window_cells": 2, "threads": 2}):
        paths = prepare_settings(tmp_path, settings, **options).write("areal")[0]
        bands.append(strip_bands(paths[100]))
    assert_allclose(bands[0][1:], people.T, 1e-6)
    assert bands[0].tobytes() == bands[1].tobytes()


def test_groups_of_a_coarser_level_follow_the_finer_totals(tmp_path):
    district = "district,n,f,m W,40,10,30 E,8,2,6", SEX
    bands, _ = mapped(tmp_path, district=district, street=(STREETS, {"value": "n"}))
    assert_allclose(bands, [[10, 30, 0, 8], [2.5, 7.5, 0, 2], [7.5, 22.5, 0, 6]])


def test_a_street_without_groups_takes_the_rest_of_its_district(tmp_path):
    district = "district,n,f,m W,40,24,16 E,8,2,6", SEX
    street = "street,n,f,m a,10,4,6 b,30,, c,,1, d,,,", SEX
    bands, notes = mapped(tmp_path, district=district, street=street)
    assert_allclose(bands, [[10, 30, 4, 4], [4, 20, 1, 1], [6, 10, 3, 3]])
    assert "left out the groups of street c, whose total is unknown" in notes


def test_groups_known_at_no_level_take_the_proportions_of_the_study(tmp_path):
    bands, notes = mapped(tmp_path, street=(STREETS.replace("8,0,8", "5,,"), SEX))
    assert_allclose(bands[:, 3], [5, 3, 2])
    assert "took the study's proportions for the unknown groups of street d" in notes


def test_under_control_the_groups_of_that_level_are_kept(tmp_path):
    bands, _ = mapped(tmp_path, control="district", street=(STREETS, SEX))
    assert_allclose(bands, [[20, 20, 4, 4], [12, 12, 0, 0], [8, 8, 4, 4]])


@pytest.mark.parametrize(
    ("mismatch", "first"), [("trust_parent", [10, 2.5, 7.5]), ("trust_children", [12, 3, 9])]
)
def test_groups_that_miss_their_total_follow_the_setting(tmp_path, mismatch, first):
    street = STREETS.replace("10,4,6", "10,3,9"), SEX
    with pytest.raises(InputError, match=r"their groups by sex: a \(10 against 12\).*mismatch"):
        mapped(tmp_path, street=street)
    bands, notes = mapped(tmp_path, {"mismatch": mismatch}, street=street)
    assert_allclose(bands[:, 0], first)
    assert "a (10 against 12)" in notes


@pytest.mark.parametrize(("mismatch", "women"), [("trust_parent", 3), ("trust_children", 0)])
def test_groups_that_miss_their_parents_follow_the_setting(tmp_path, mismatch, women):
    tables = {"district": ("district,n,f,m W,40,24,16 E,8,3,5", SEX), "street": (STREETS, SEX)}
    with pytest.raises(InputError, match=r"by sex at the level 'district'.*E, f \(3 against 0\)"):
        mapped(tmp_path, **tables)
    bands, _ = mapped(tmp_path, {"mismatch": mismatch}, **tables)
    assert_allclose(bands, [BANDS[0], [4, 20, 0, women], [6, 10, 0, 8 - women]], 1e-6)


def test_groups_are_interpolated_and_never_extrapolated_below_zero(tmp_path):
    def dated(name):
        return {2010: f"{name}0", 2020: f"{name}1"}

    sex, age = {"f": dated("f"), "m": dated("m")}, {"x": {2020: "f1"}, "y": {2020: "m1"}}
    keys = {"value": dated("n"), "breakdowns": {"sex": sex, "age": age}}
    table = "district,n0,f0,m0,n1,f1,m1 W,20,16,4,40,4,36 E,0,0,0,8,2,6", keys
    grids = strip_grids(tmp_path, {"district": table}, {"extrapolate": True}, years=[2015, 2030])
    bands = {year: strip_bands(path.with_name("200m.tif")) for year, (path, _) in grids.items()}
    assert_allclose(bands[2015], [[30, 4], [10, 1], [20, 3]])
    assert_allclose(bands[2030], [[60, 16], [0, 4], [60, 12]])
    assert "has no bands by age, which only one of the two censuses has" in grids[2015][1].notes


@pytest.mark.parametrize(
    ("breakdown", "complaint"),
    [
        (["f"], "at least 2"),
        (["f", "m", "f"], "listed twice"),
        ({"f": "f", "m": ["m", "f"]}, "f is used twice"),
        ({"f": {2010: "f"}, "m": {2020: "m"}}, "the same years"),
        (["m", "f"], "the same groups in the same order"),
        ({"f\tg": "f", "m": "m"}, "control character"),
        ({"by": "sex", "path": "a.csv", "groups": ["f", "m"]}, "set `value`"),
    ],
)
def test_a_mistaken_breakdown_is_refused_with_the_config(tmp_path, breakdown, complaint):
    tables = {"district": ("", SEX), "street": ("", SEX | {"breakdowns": {"sex": breakdown}})}
    with pytest.raises(InputError, match=complaint):
        load_study(write_config(tmp_path, strip_settings(tmp_path, tables)))


def test_a_corrupt_group_is_refused(tmp_path):
    prepared = prepare_settings(tmp_path, strip_settings(tmp_path, {"street": (STREETS, SEX)}))
    year, counts, paths = prepared.years[0], prepared.counts("areal")[0], prepared.write("areal")[0]
    (sex,) = year.census.breakdowns
    swapped = replace(sex, counts=[each[:, ::-1] for each in sex.counts])
    with pytest.raises(BrokenPromiseError, match=r"'sex: f' counts .* changed: a \(4 for 6\)"):
        verify(year.partition, replace(year.census, breakdowns=[swapped]), counts, paths)
    with rasterio.open(paths[200], "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.write(raster.read(2) + 1, 2)
    with pytest.raises(BrokenPromiseError, match=r"The 200 m grid .* band 2"):
        verify(year.partition, year.census, counts, paths)


@pytest.mark.parametrize("seed", range(12))
def test_suppressed_cells_are_filled_so_that_every_known_count_stands(seed):
    """Small counts force many gaps to zero, which scaling alone never reaches."""
    random, units = np.random.default_rng(seed), np.arange(60)
    tiers = [Tier(f"by{n}", list(map(str, range(60 // n))), units // n) for n in (20, 4, 1)]
    people = random.poisson(0.8, (60, 5)).astype(float)
    true = [people.reshape(len(tier.ids), -1, 5).sum(axis=1) for tier in tiers]
    stated = [np.where(random.random(each.shape) < 0.45, np.nan, each) for each in true]
    census = reconcile(Hierarchy(tiers, units), [each.sum(axis=1) for each in true], 2020)
    breakdown = reconcile_groups(census, StatedGroups("age", list("vwxyz"), stated), 2020, "error")
    filled = people.sum(axis=1, keepdims=True) * breakdown.shares
    assert (filled >= 0).all()
    assert_allclose(filled.sum(axis=1), people.sum(axis=1))
    for known in stated:
        sums = filled.reshape(len(known), -1, 5).sum(axis=1)
        assert_allclose(sums[np.isfinite(known)], known[np.isfinite(known)], 1e-7)
