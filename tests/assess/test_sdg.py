"""SDG 11.3.1 on four cells of 1 km in a row, worked out by hand.

| Cell | People 2010, 2020 | Built km² | LCR per year | PGR per year | Ratio     | Class |
|------|-------------------|-----------|--------------|--------------|-----------|-------|
| a    | 100, 200          | 0.1, 0.4  | 3 / 10       | ln 2 / 10    | 4.32809   | 5     |
| b    | 400, 100          | 0.2, 0.4  | 1 / 10       | -ln 4 / 10   | -0.72135  | 2     |
| c    | 300, 300          | 0.1, 0.2  | 1 / 10       | 0            | undefined |       |
| d    | 100, 900          | 0, 0.1    | undefined    | ln 9 / 10    | undefined |       |

West (a, b): (0.5 / 0.3) / ln(300 / 500) = -3.26269. East (c, d): 2 / ln 3 = 1.82048.
All: (0.7 / 0.4) / ln(1500 / 900) = 3.42583.
"""

import numpy as np
import pandas as pd
import pytest
import rasterio
from builders.geodata import CRS, X, Y, box, north_up, write_features, write_raster
from builders.runs import censusgrid_run, write_config
from builders.studies import prepare_settings
from builders.towns import random_town

from censusgrid.config.loading import load_study
from censusgrid.config.sdg import Sdg
from censusgrid.errors import InputError
from censusgrid.layout import SDG_CELL_RASTER, SDG_NOTES
from censusgrid.outputs.sdg import REASONS, Indicator
from censusgrid.plan.timeline import resolve
from censusgrid.steps import scoring

NAN = np.nan
CELLS = [box(left, 0, left + 1000, 1000) for left in range(0, 4000, 1000)]
COVER = {"kind": "classes", "classes": {"urban": [1], "field": [2]}}


def dated(stem, years=(2010, 2020), suffix="tif"):
    return {year: f"{stem}_{year}.{suffix}" for year in years}


def write_units(folder, year, shapes, people):
    columns = {"unit": list("abcd")[: len(shapes)], "people": people}
    columns["side"] = ["west", "west", "east", "east"][: len(shapes)]
    write_features(folder / f"units_{year}.gpkg", shapes, columns)


@pytest.fixture
def settings(tmp_path):
    for year, people, tenths in [
        (2010, [100, 400, 300, 100], [1, 2, 1, 0]),
        (2020, [200, 100, 300, 900], [4, 4, 2, 1]),
    ]:
        write_units(tmp_path, year, CELLS, people)
        cover = np.where(np.arange(10)[:, None] < np.repeat(tenths, 10), 1, 2).astype(np.uint8)
        write_raster(tmp_path / f"cover_{year}.tif", cover, north_up(X, Y + 1000, 100))
    counts = {"value": {2010: "people", 2020: "people"}}
    levels = [{"name": "side", "id": "side"}, {"name": "unit", "id": "unit", "counts": counts}]
    return {
        "census": {"boundaries": dated("units", suffix="gpkg"), "levels": levels},
        "grid": {"crs": CRS, "resolutions": [1000, 100]},
        "covariates": {"cover": COVER | {"path": dated("cover")}},
        "methods": ["areal"],
        "validation": {"methods": []},
        "sdg": True,
    }


def written(prepared):
    """The table of units, the bands of the cells, and the notes."""
    step = scoring.Sdg()
    units, cells, notes = prepared.get(
        [step.output(each) for each in (scoring.table("sdg"), SDG_CELL_RASTER, SDG_NOTES)]
    )
    with rasterio.open(cells) as raster:
        return pd.read_csv(units).fillna({"id": ""}).set_index("id"), raster.read(), notes


def test_a_run_gives_the_values_worked_out_by_hand(tmp_path, settings):
    censusgrid_run(write_config(tmp_path, settings), tmp_path, "--cores", "1", "tables")
    results = tmp_path / "results"
    units = pd.read_csv(results / "tables/sdg.csv").fillna({"id": "all"}).set_index("id")
    ratios = {"all": 3.42583, "west": -3.26269, "east": 1.82048}
    ratios |= {"a": 4.32809, "b": -0.72135, "c": NAN, "d": NAN}
    assert units.ratio.to_dict() == pytest.approx(ratios, abs=1e-5, nan_ok=True)
    np.testing.assert_array_equal(units["class"][list(ratios)], [5, 1, 4, 5, 2, NAN, NAN])
    assert units.undefined.dropna().to_dict() == {"c": REASONS[3], "d": REASONS[1]}

    bands = {
        "ratio": [4.32809, -0.72135, NAN, NAN],
        "class": [5, 2, NAN, NAN],
        "lcr": [0.3, 0.1, 0.1, NAN],
        "pgr": [0.0693147, -0.138629, 0, 0.219722],
        "undefined": [0, 0, 4, 2],
    }
    with rasterio.open(results / "sdg/cells.tif") as raster:
        assert raster.descriptions == tuple(bands)
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        np.testing.assert_allclose(raster.read()[:, 0], list(bands.values()), rtol=1e-5)
    with rasterio.open(results / "sdg/levels/side.tif") as raster:
        np.testing.assert_array_equal(raster.read(2), np.tile(np.repeat([1, 4], 20), (10, 1)))
    cells = pd.read_csv(results / "tables/sdg_cells.csv")
    assert list(cells.x - X) == [500, 1500, 2500, 3500]
    np.testing.assert_allclose(cells.pgr, bands["pgr"], rtol=1e-5)
    classes = pd.read_csv(results / "tables/sdg_classes.csv")
    assert list(classes.n[classes.level == "1000 m cells"]) == [0, 1, 0, 0, 1, 0, 1, 0, 1]
    assert "1000 m cells: undefined in 2 of 4" in (results / "tables/notes.csv").read_text()


def test_the_logarithmic_land_rate_on_shared_boundaries(tmp_path, settings):
    settings["census"]["boundaries"] = "units_2010.gpkg"
    write_features(tmp_path / "units_2010.gpkg", CELLS[:1], {"unit": ["a"], "a": [1], "b": [2]})
    counts = {"value": {2010: "a", 2020: "b"}}
    settings["census"]["levels"] = [{"name": "unit", "id": "unit", "counts": counts}]
    units, _, _ = written(prepare_settings(tmp_path, settings | {"sdg": {"land_rate": "log"}}))
    assert list(units.loc["a", ["lcr", "ratio", "class"]]) == pytest.approx([np.log(4) / 10, 2, 4])


def test_each_rate_is_per_year_of_its_own_data(tmp_path, settings):
    settings["covariates"]["cover"]["path"] = {2014: "cover_2010.tif", 2019: "cover_2020.tif"}
    units, _, notes = written(prepare_settings(tmp_path, settings))
    assert units.ratio["a"] == pytest.approx((3 / 5) / (np.log(2) / 10), abs=1e-5)
    assert "the land consumption rate is that of 2014 to 2019" in notes


@pytest.mark.parametrize(
    ("kind", "unit", "full"), [("count", "m2", 1e4), ("raster", "percent", 100)]
)
def test_areas_and_percentages_give_the_same_land(tmp_path, settings, kind, unit, full):
    for path in dated("cover").values():
        with rasterio.open(tmp_path / path) as raster:
            values, transform = full * (raster.read(1) == 1).astype(np.float32), raster.transform
        write_raster(tmp_path / path, values, transform)
    settings["covariates"] = {"built": {"kind": kind, "path": dated("cover")}}
    units, _, _ = written(prepare_settings(tmp_path, settings | {"sdg": {"unit": unit}}))
    assert list(units.built_end_km2[list("abcd")]) == pytest.approx([0.4, 0.4, 0.2, 0.1])
    if kind == "raster":
        with pytest.raises(InputError, match="runs from 0 to 100"):
            written(prepare_settings(tmp_path, settings | {"sdg": {"unit": "share"}}))


def built_with_gaps(folder, full, is_gap):
    """The cover as `full` or 0, with no data where `is_gap(year, values)`."""
    for year, path in dated("cover").items():
        with rasterio.open(folder / path) as raster:
            values, transform = full * (raster.read(1) == 1).astype(np.float32), raster.transform
        write_raster(folder / path, np.where(is_gap(year, values), np.nan, values), transform)
    return {"path": dated("cover")}


@pytest.mark.parametrize("kind", ["raster", "count", "formula"])
def test_land_without_built_up_data_is_left_out_of_both_years(tmp_path, settings, kind):
    """The file of 2010 lacks `b` and half of `a`."""
    full, unit = (1e4, "m2") if kind == "count" else (1, "share")
    files = built_with_gaps(
        tmp_path, full, lambda year, _: (year == 2010) & np.isin(np.arange(40), range(5, 20))
    )
    covariates = {"built": {"kind": kind, **files}}
    if kind == "formula":
        covariates = {"raw": {"kind": "raster", **files}, "built": {"kind": kind, "formula": "raw"}}
    settings |= {"covariates": covariates, "sdg": {"unit": unit}}
    units, bands, notes = written(prepare_settings(tmp_path, settings))
    sums = ["area_km2", "built_start_km2", "built_end_km2", "count_start", "count_end"]
    assert list(units.loc["a", sums]) == pytest.approx([0.5, 0.05, 0.2, 50, 100], rel=1e-3)
    assert list(units.loc["", sums]) == pytest.approx([2.5, 0.15, 0.5, 450, 1300], rel=1e-3)
    assert (units.undefined["b"], bands[4, 0, 1]) == (REASONS[0], 1)
    assert "cells without data on built-up land in 2010 are left out of both years" in notes


@pytest.mark.parametrize(
    ("built", "full", "unit"),
    [({"kind": "count"}, 1e4, "m2"), ({"kind": "raster", "fill": 0}, 1, "share")],
)
def test_nodata_that_stands_for_unbuilt_land_counts(tmp_path, settings, built, full, unit):
    files = built_with_gaps(tmp_path, full, lambda _, values: values == 0)
    settings |= {"covariates": {"built": built | files}, "sdg": {"unit": unit}}
    units, _, _ = written(prepare_settings(tmp_path, settings))
    assert units.ratio[""] == pytest.approx(3.42583, abs=1e-4)


def test_changed_borders_compare_the_same_land(tmp_path, settings):
    """`a` stays, with a border inside a cell; `b` is split; the last 1.5 km are annexed."""
    kept = box(0, 0, 950, 1000)
    write_units(tmp_path, 2010, [kept, box(950, 0, 2500, 1000)], [9000, 155])
    later = [kept, box(950, 0, 2000, 1000), box(2000, 0, 3000, 1000), CELLS[3]]
    write_units(tmp_path, 2020, later, [9000, 210, 400, 900])
    units, bands, notes = written(prepare_settings(tmp_path, settings, window_cells=10))
    units = units.loc[list("abcd")]
    assert list(units.count_start) == pytest.approx([9000, 105, 50, 0])
    assert list(units.count_end) == pytest.approx([9000, 210, 200, 0])
    assert list(units.built_end_km2) == pytest.approx([0.38, 0.42, 0.1, 0])
    assert list(units.undefined.fillna("")) == [REASONS[3], "", "", REASONS[0]]
    assert bands[4, 0, 3] == 1
    assert "37.5 % of the land of 2020 is not in both years, and is left out" in notes


def test_redrawn_streets_keep_everyone_whatever_the_windows(tmp_path):
    town = random_town(tmp_path, years=(2010, 2020), methods=["areal"])
    for seed, path in enumerate(dated("built").values()):
        shares = np.random.default_rng(seed).random((40, 50), np.float32)
        write_raster(tmp_path / path, shares, north_up(X, Y + 4000, 100))
    covariates = {"built": {"kind": "raster", "path": dated("built")}}
    found = [
        written(town.prepare(threads, cells, covariates=covariates, sdg={"unit": "share"}))
        for threads, cells in [(1, None), (2, 10)]
    ]
    units, bands, _ = found[0]
    totals = [town.streets[year].people.sum() for year in (2010, 2020)]
    assert list(units.loc["", ["count_start", "count_end"]]) == pytest.approx(totals, rel=1e-6)
    later = town.streets[2020].set_index("street").people
    np.testing.assert_allclose(units.count_end[later.index], later, atol=1e-3)
    np.testing.assert_allclose(found[1][1], bands, rtol=1e-4)


def test_no_sums_give_an_infinity_or_a_value_without_a_class():
    amounts = [0, 1e-45, 1e-3, 1, 1 + 1e-9, 2, 1e12]
    sums = np.stack(np.meshgrid([1], *[amounts] * 4)).reshape(5, -1)
    quotient, rank, *rates, reason = Indicator(Sdg(), (2010, 2020), (2010, 2020)).of(sums)
    assert not np.isinf(np.float32([quotient, *rates])).any()
    assert (np.isnan([quotient, rank]) == (reason > 0)).all()
    assert set(rank[reason == 0]) == {1, 2, 3, 4, 5}


def test_a_copied_file_is_refused(tmp_path, settings):
    (tmp_path / "cover_2020.tif").write_bytes((tmp_path / "cover_2010.tif").read_bytes())
    with pytest.raises(InputError, match="same values"):
        written(prepare_settings(tmp_path, settings))


@pytest.mark.parametrize(
    ("cover", "sdg", "complaint"),
    [
        (COVER | {"path": "a.tif"}, True, "is the same in 2010 and 2020"),
        (COVER | {"path": {2010: "a.tif", 2020: "a.tif"}}, True, "is the same in"),
        (COVER | {"path": dated("a", (2018, 2030))}, True, "is the same in"),
        (None, "cover", "Name the built-up ones: cover.field, cover.urban"),
        (None, "cover.town", "no layer 'cover.town'"),
        (None, {"years": [2010, 2015]}, "2015 is not among `years`, which are 2010, 2020"),
        (None, {"years": [2010, 2010]}, "needs two years"),
        (None, {"unit": "m2"}, "set `unit` to share"),
        ({"kind": "density", "path": dated("a")}, "cover", "neither a share"),
        ({"source": "ghsl_built_volume"}, {"built": "cover", "unit": "m2"}, "neither a share"),
        ({"kind": "count", "path": dated("a")}, "cover", "set `unit` to m2"),
        ({"kind": "raster", "path": dated("a")}, {"built": "cover", "unit": "m2"}, "kind: count"),
        ({"kind": "raster", "path": dated("a")}, True, "set `built`"),
    ],
)
def test_what_cannot_give_the_indicator_is_refused_at_once(
    tmp_path, settings, cover, sdg, complaint
):
    settings |= {"sdg": sdg} | ({"covariates": {"cover": cover}} if cover else {})
    with pytest.raises(InputError, match=complaint):
        resolve(load_study(write_config(tmp_path, settings)))


def test_the_open_covariates_need_no_settings(tmp_path, settings):
    study = load_study(write_config(tmp_path, settings | {"covariates": "open"}))
    assert (study.sdg.built, study.sdg.unit) == (["cover.built"], "share")
