"""Years without a census, on cases worked out by hand."""

import numpy as np
import pytest
import rasterio
from builders.geodata import box, write_features
from builders.runs import write_config
from builders.strips import strip_bands, strip_grids, strip_settings, write_strip
from builders.studies import piece_table
from builders.towns import random_town
from numpy.testing import assert_allclose

from censusgrid.census.carry import CensusOnLand, carry
from censusgrid.config.loading import load_study
from censusgrid.errors import InputError
from censusgrid.plan.timeline import resolve

WIDE = {"value": {2010: "old", 2020: "new"}}
STREETS = "street,old,new a,100,200 b,0,50 c,40,0 d,0,0", WIDE
LONG = (
    "street,year,what,n a,2010,people,100 b,2010,people,0 c,2010,people,40 d,2010,people,0 "
    "a,2020,people,200 b,2020,people,50 c,2020,people,0 d,2020,people,0 "
    "a,2012,dogs,7 a,2012,people,: b,2012,people,:",
    {"value": "n", "year": "year", "where": {"what": "people"}},
)


def mapped(folder, tables, year, **census):
    path, counts = strip_grids(folder, tables, census, years=[year])[year]
    with rasterio.open(path) as raster:
        return strip_bands(path), raster.tags(), counts


@pytest.mark.parametrize("table", [STREETS, LONG], ids=["wide", "long"])
def test_counts_lie_on_the_line_between_censuses_that_are_not_mapped(tmp_path, table):
    bands, tags, census = mapped(tmp_path, {"street": table}, 2012)
    assert_allclose(bands, [[120, 10, 32, 0]])
    assert (tags["counts"], tags["counts_from"]) == ("interpolated", "2010, 2020")
    assert census.notes == ["interpolated from the censuses of 2010 and 2020"]


def test_the_two_nearest_censuses_are_used(tmp_path):
    years = {"value": {2000: "x", 2010: "y", 2020: "z"}}
    tables = {"district": ("district,x,y,z W,20,40,1000 E,0,20,0", years)}
    grids = strip_grids(tmp_path, tables, {"extrapolate": True}, years=[1995, 2005, 2015, 2021])
    west = {year: strip_bands(path)[0, :2].sum() for year, (path, _) in grids.items()}
    assert west == {1995: 10, 2005: 30, 2015: 520, 2021: 1096}


@pytest.mark.parametrize(("counted", "column"), [(2010, "30 b,10"), (2020, "90 b,30")])
def test_a_level_counted_once_keeps_its_shares(tmp_path, counted, column):
    east = {2010: "c,0 d,0", 2020: "c,16 d,4"}[counted]
    tables = {
        "district": ("district,old,new W,40,120 E,0,20", WIDE),
        "street": (f"street,n a,{column} {east}", {"value": {counted: "n"}}),
    }
    bands, _, census = mapped(tmp_path, tables, 2015)
    assert_allclose(bands, [[60, 20, 8, 2] if counted == 2020 else [60, 20, 5, 5]])
    # Streets that were empty say nothing of how the east is split, so the method decides.
    assert np.isnan(census.counts[1]).tolist() == [False, False, *[counted == 2010] * 2]


def test_streets_unknown_in_different_censuses_leave_each_district_on_its_line(tmp_path):
    write_strip(tmp_path / "three.gpkg", districts="WWWE")
    tables = {
        "district": ("district,old,new W,100,200 E,5,7", WIDE),
        "street": ("street,old,new a,20, b,, c,,100 d,,", WIDE),
    }
    bands, _, census = mapped(tmp_path, tables, 2015, boundaries="three.gpkg")
    # The shares 20, 30 and 50 % are the only ones that suit both censuses.
    assert_allclose(bands, [[30, 45, 75, 6]])
    assert_allclose(census.counts[1], [30, np.nan, 75, np.nan])


def test_extrapolated_counts_stop_at_zero_and_still_add_up(tmp_path):
    tables = {"district": ("district,old,new W,100,250 E,40,0", WIDE), "street": STREETS}
    bands, tags, census = mapped(tmp_path, tables, 2005, extrapolate=True)
    assert_allclose(bands, [[50, 0, 60, 0]])
    assert_allclose(census.counts[0], [60, 50])
    assert tags["counts"] == "extrapolated"
    assert "stopped the trend at zero in street b" in census.notes


@pytest.mark.parametrize(
    ("table", "census", "complaint"),
    [
        (STREETS, {}, "2021, which lies outside the censuses of 2010 to 2020.*census.extrapolate"),
        (LONG, {}, "2021, which lies outside the censuses of 2010 to 2020"),
        (STREETS, {"years": [2020], "extrapolate": True}, "It takes two censuses"),
        (STREETS, {"years": [2010, 2030]}, "census.years: no level .* 2030, only for 2010, 2020"),
    ],
)
def test_a_year_outside_the_censuses_is_refused_with_the_config(tmp_path, table, census, complaint):
    settings = strip_settings(tmp_path, {"street": table}, census, years=[2021])
    with pytest.raises(InputError, match=complaint):
        resolve(load_study(write_config(tmp_path, settings)))


def redrawn(folder, edges, old_table, **settings):
    """Two streets in 2010, p and q, and the usual four in 2020."""
    write_strip(folder / "old.gpkg", edges, "pq", "WE")
    (folder / "old.csv").write_text(old_table.replace(" ", "\n"))
    keys = {"path": {2010: "old.csv", 2020: "street.csv"}, "value": "n"}
    tables = {"street": ("street,n,f,m a,10,5,5 b,20,10,10 c,30,15,15 d,40,20,20", keys)}
    keys["breakdowns"] = {"sex": ["f", "m"]}
    census = {"boundaries": {2010: "old.gpkg", 2020: "strip.gpkg"}}
    path, counts = strip_grids(folder, tables, census, years=[2015], **settings)[2015]
    return strip_bands(path), " ".join(counts.notes)


def test_a_moved_border_divides_the_people_of_the_cell_that_it_crosses(tmp_path):
    bands, _ = redrawn(tmp_path, (0, 150, 400), "street,n,f,m p,300,300,0 q,50,0,50")
    # In 2010 the cells held 200, 100 + 10, 20 and 20.
    assert_allclose(bands, [[105, 65, 25, 30], [102.5, 55, 7.5, 10], [2.5, 10, 17.5, 20]], 1e-6)


def test_mapped_people_move_and_not_areas(tmp_path):
    write_features(tmp_path / "lake.gpkg", [box(0, 0, 75, 100)])
    table = "street,n,f,m p,100,50,50 q,0,0,0"
    bands, _ = redrawn(tmp_path, (0, 200, 400), table, mask={"path": "lake.gpkg"})
    assert_allclose(bands[0], [(20 + 10) / 2, (80 + 20) / 2, 15, 20], 1e-6)


def test_ceded_people_leave_and_added_land_keeps_its_count(tmp_path):
    bands, notes = redrawn(tmp_path, (-200, 200, 300), "street,n,f,m p,400,200,200 q,50,25,25")
    assert_allclose(bands[0], [np.nan, np.nan, 55, 60, 40, 40], 1e-6)
    assert "left out 200 of 2010 outside the units of 2020, from street p" in notes
    assert "kept the 40 of 2020 on land that 2010 does not cover, in street d" in notes


def test_a_coast_drawn_a_little_differently_loses_nobody(tmp_path):
    bands, notes = redrawn(tmp_path, (-4, 200, 400), "street,n,f,m p,400,200,200 q,0,0,0")
    assert_allclose(np.nansum(bands[0]), (400 + 100) / 2, 1e-6)
    assert "left out" not in notes


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return random_town(tmp_path_factory.mktemp("town"), streets=12, years=(2010, 2020))


def test_unchanged_borders_carry_every_count_even_within_one_cell(town):
    prepared = town.prepare(years=[2010], covariates={}, window_cells=20)
    year, counts = prepared.years[2010], prepared.counts("areal")[2010]
    ground = CensusOnLand(2010, year.census, year.polygons, year.partition)
    assert_allclose(carry(ground, counts, ground).people, year.census.counts[-1], 1e-6)


@pytest.mark.parametrize("censuses", [[2010, 2020], [2010], [2020]])
def test_a_further_year_changes_no_bit_of_the_censuses(town, censuses):
    def grids(years):
        # The default projection follows the boundaries, and `mlr` pools the years.
        prepared = town.prepare(years=years, methods=["mlr"], grid={"resolutions": [500, 100]})
        written = prepared.write("mlr")
        return prepared, [written[year][100].read_bytes() for year in censuses]

    (_, before), (prepared, after) = grids(censuses), grids([*censuses, 2014])
    assert before == after
    people = piece_table(prepared.years[2014], prepared.counts("mlr")[2014]).people.sum()
    old, new = (town.streets[year].people.sum() for year in (2010, 2020))
    assert people == pytest.approx(0.6 * old + 0.4 * new, rel=1e-6)
