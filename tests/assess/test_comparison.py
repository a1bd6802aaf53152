"""Twelve units of 200 m in a row, in six pairs, beside products whose errors are known.

Every pair has 30 people in its western unit and 10 in its eastern, so `areal` errs by 10 in each.
"""

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.warp
from builders.geodata import CRS, X, Y, box, north_up, write_features, write_raster
from builders.runs import censusgrid_run, planned_jobs, rules_of, write_config
from builders.studies import plan_of, prepare_settings, prepare_units

from censusgrid.comparison.findings import StudyYear, compare
from censusgrid.comparison.product import Product, pair_on_references, regrid_product
from censusgrid.config.assessment import ComparedProduct
from censusgrid.config.loading import load_study
from censusgrid.validation.against_census import score_held_out
from censusgrid.validation.folds import assign_folds

UNITS = [box(left, 0, left + 200, 200) for left in range(0, 2400, 200)]
PEOPLE = [30, 10] * 6


def cells_of(per_unit):
    return np.tile(np.repeat(np.float32(per_unit), 2) / 4, (2, 1))


def write_cells(path, values, pixel=100):
    return write_raster(path, np.float32(values), north_up(X, Y + 200, pixel))


@pytest.fixture
def settings(tmp_path):
    columns = {"unit": list("abcdefghijkl"), "pair": np.arange(12) // 2, "people": PEOPLE}
    write_features(tmp_path / "units.gpkg", UNITS, columns)
    # Within a unit, everyone lives in the northern cells.
    write_cells(tmp_path / "truth.tif", cells_of(PEOPLE) * [[2], [0]])
    counted = {"name": "unit", "id": "unit", "counts": {"value": "people"}}
    return {
        "years": [2020],
        "census": {"boundaries": "units.gpkg", "levels": [{"name": "pair", "id": "pair"}, counted]},
        "grid": {"crs": CRS, "resolutions": [200, 100]},
        "methods": ["areal"],
        "reference": {"truth": {"kind": "grid", "path": "truth.tif"}},
    }


def product_of(prepared, path, **keys):
    partition = prepared.years[2020].partition
    return Product(
        partition, regrid_product(ComparedProduct(path=path, **keys), partition).collect()
    )


def compared(folder, settings, values, pixel=100, validated=True, window_cells=None, **keys):
    """MAE as (n, ours, theirs) by (against, resolution); the agreements; the notes."""
    prepared = prepare_settings(folder, settings, window_cells=window_cells)
    year, folds, scores = prepared.years[2020], None, []
    if validated:
        folds = assign_folds({2020: year.census}, {2020: year.polygons}, 3, 0)[2020]
        counts = [prepared.counts("areal", k) for k in range(3)]
        scores = score_held_out(
            "areal", 2020, year.partition, folds, [each[2020] for each in counts]
        )
    grids = {"areal": prepared.write("areal")[2020]}
    ours = StudyYear(2020, year.census.known_counts().control, grids, folds, scores)
    product = product_of(prepared, write_cells(folder / "product.tif", values, pixel), **keys)
    found, notes = compare("p", 2020, product, ours, prepared.study.reference, folder / "out", {})
    pairs = {
        (
            "blurred" if each.blurred else each.of_method.against,
            each.of_method.resolution,
        ): pytest.approx(
            (each.of_product["n"], each.of_method.measures["mae"], each.of_product["mae"]), abs=1e-4
        )
        for each in found.pairs
    }
    assert all(each.of_product["n"] == each.of_method.measures["n"] for each in found.pairs)
    return pairs, {(e.resolution, e.rescaled): e for e in found.agreements}, "\n".join(notes)


def test_a_run_gives_the_values_worked_out_by_hand(tmp_path, settings):
    """The product has 52 and 28 in a pair, which are 26 and 14 of the 40: it errs by 4."""
    write_cells(tmp_path / "other.tif", cells_of([52, 28] * 6) * [[1.5], [0.5]])
    config = write_config(
        tmp_path, settings | {"compare": {"other": {"path": {2015: "other.tif"}}}}
    )
    censusgrid_run(config, tmp_path, "--cores", "1", "tables")
    tables = tmp_path / "results/tables"
    rows = pd.read_csv(tables / "comparison.csv").query("resolution == 100")
    assert set(rows.product_year) == {2015}
    rows = rows.set_index(["against", "measure"]).sort_index()
    figures = rows[["n", "of_product", "of_method", "improvement", "pct_improvement"]]
    assert list(figures.loc["census", "mae"]) == [12, 4, 10, -6, -150]
    assert list(figures.loc["census", "r2"])[1:4] == [0.84, 0, -0.84]
    assert list(figures.loc["truth", "mae"]) == [48, 2.5, 5, -2.5, -100]
    own = pd.read_csv(tables / "accuracy.csv").query("resolution == 100 and protocol == 'held_out'")
    ours = rows.of_method["census"]
    np.testing.assert_array_equal(own.iloc[0][ours.index].astype(float), ours)

    agreement = pd.read_csv(tables / "agreement.csv").set_index(["resolution", "rescaled"])
    raw = agreement.loc[(200, False), ["n", "grid_total", "product_total", "mae", "rmse"]]
    assert list(raw) == pytest.approx([12, 240, 480, 20, np.sqrt(404)], rel=1e-5)
    with rasterio.open(tmp_path / "results/compare/other/2020/100m.tif") as raster:
        north_west = [7.5 - 19.5, -100 * 12 / 19.5, 7.5 - 11.25]
        assert list(raster.read()[:, 0, 0]) == pytest.approx(north_west)
    assert "it is of 2015" in (tables / "notes.csv").read_text()

    write_cells(tmp_path / "other.tif", cells_of(PEOPLE))
    again = rules_of(planned_jobs(censusgrid_run(config, tmp_path, "tables", "--dry-run")))
    tabulating = {"list_inputs", "write_tables", "write_comparison"}
    assert again == {"regrid_product", "compare_product", *tabulating}


def test_a_product_gains_nothing_from_the_hidden_counts(tmp_path, settings):
    pairs, _, _ = compared(tmp_path, settings, np.ones((2, 24)))
    assert pairs["census", 100] == (12, 10, 10)
    assert pairs["truth", 100] == (48, 5, 5)
    assert {against for against, _ in pairs} == {"census", "truth"}


def test_under_control_the_product_gets_only_the_totals_that_the_grid_keeps(tmp_path, settings):
    pd.DataFrame({"pair": range(6), "people": 40}).to_csv(tmp_path / "pairs.csv")
    settings["census"]["levels"][0]["counts"] = {"path": "pairs.csv", "value": "people"}
    pairs, _, _ = compared(tmp_path, settings | {"control": "pair"}, cells_of([52, 28] * 6))
    assert pairs["truth", 200] == (12, 10, 4)


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("gaps", ["unknown", "empty"])
def test_both_sides_lose_the_land_that_the_product_misses(tmp_path, settings, cropped, gaps):
    values = cells_of([52, 28] * 6)
    values[:, 14:] = np.nan
    values = values[:, :14] if cropped else values
    pairs, agreements, notes = compared(tmp_path, settings, values, window_cells=4, gaps=gaps)
    assert pairs["census", 100] == (6, 10, 4)
    assert pairs["truth", 200] == (7, 0, 0)
    assert agreements[100, False].measures["n"] == agreements[100, True].measures["n"] == 28
    assert "6 of the 12 hidden zones" in notes


def test_a_merged_zone_with_a_gap_is_rescaled_for_both_sides(tmp_path, settings):
    """Of 30, 10, 30, 10 the last is not covered: 70 people go to 1:1:1, and to 3:2:2."""
    units = [box(left, 0, left + 200, 200) for left in range(0, 4800, 200)]
    columns = {"unit": range(24), "pair": np.arange(24) // 4, "people": PEOPLE * 2}
    write_features(tmp_path / "units.gpkg", units, columns)
    pairs, _, _ = compared(tmp_path, settings, cells_of([3, 2, 2, np.nan] * 6))
    assert pairs["census", 100] == (18, 80 / 9, 20 / 3)


def test_gaps_are_empty_land_only_where_that_is_stated_or_masked(tmp_path, settings):
    values = cells_of([52, 28] * 6) * [[2], [np.nan]]
    pairs, _, notes = compared(tmp_path, settings, values)
    assert not pairs
    assert "`gaps: empty`" in notes
    pairs, _, _ = compared(tmp_path, settings, values, gaps="empty")
    assert (pairs["census", 100], pairs["truth", 100]) == ((12, 10, 4), (48, 5, 0))
    write_features(tmp_path / "lake.gpkg", [box(0, 0, 2400, 100)])
    pairs, _, _ = compared(tmp_path, settings | {"mask": {"path": "lake.gpkg"}}, values)
    assert pairs["census", 100] == (12, 10, 4)


def test_polygons_of_a_reference_that_the_product_misses_are_left_out(tmp_path, settings):
    halves = [
        box(left, bottom, left + 200, bottom + 100) for left in (0, 2200) for bottom in (0, 100)
    ]
    write_features(tmp_path / "halves.gpkg", halves, {"id": range(4), "people": [0, 30, 0, 10]})
    keys = {"boundaries": "halves.gpkg", "id": "id", "counts": {"value": "people"}}
    settings["reference"] = {"truth": {"kind": "units", **keys}}
    pairs, _, _ = compared(tmp_path, settings, np.ones((2, 8)) * [[2], [1]])
    assert pairs["truth", 100] == (2, 15, 10)


def test_a_product_off_the_lattice_meets_our_grid_on_its_own_pixels(tmp_path, settings):
    """The truth itself, in pixels that are half a unit off: 20 in each unit but the outer two."""
    write_cells(tmp_path / "truth.tif", [PEOPLE], pixel=200)
    prepared = prepare_settings(tmp_path, settings, window_cells=4)
    values = np.float32([[30, *[20] * 11, 10]])
    path = write_raster(tmp_path / "p.tif", values, north_up(X - 100, Y + 200, 200))
    kept = prepared.years[2020].census.known_counts().control
    grids, references = {"areal": prepared.write("areal")[2020]}, prepared.study.reference
    found = pair_on_references(product_of(prepared, path), kept, references, 2020, grids, tmp_path)
    errors = {each.blurred: each.of_method.measures["mae"] for each in found}
    assert errors == pytest.approx({False: 0, True: (10 * 10 + 2 * 5) / 12}, abs=1e-5)


def test_without_validation_the_census_gives_no_score(tmp_path, settings):
    pairs, _, notes = compared(tmp_path, settings, cells_of(PEOPLE), validated=False)
    assert {against for against, _ in pairs} == {"truth"}
    assert "not validated" in notes


def test_cells_finer_than_the_product_are_not_compared(tmp_path, settings):
    settings["grid"]["resolutions"] = [100, 25]
    _, agreements, _ = compared(tmp_path, settings, cells_of(PEOPLE) + 1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["100m.tif"]
    assert agreements[100, False].measures["rmse"] == pytest.approx(1)


def test_a_product_coarser_than_any_grid_is_scored_on_the_census_alone(tmp_path, settings):
    pairs, agreements, notes = compared(tmp_path, settings, np.ones((1, 6)), pixel=400)
    assert set(pairs) == {("census", 200), ("census", 100)}
    assert not agreements
    assert "coarser than any grid" in notes


def test_a_product_in_degrees_keeps_its_sum(tmp_path):
    prepared = prepare_units(tmp_path, [box(0, 0, 3000, 3000), box(3000, 0, 6000, 3000)])
    (west,), (north,) = rasterio.warp.transform(CRS, "EPSG:4326", [X + 2050], [Y + 2050])
    values = np.random.default_rng(0).random((12, 30), np.float32)
    path = write_raster(tmp_path / "p.tif", values, north_up(west, north, 1 / 1200), "EPSG:4326")
    product = product_of(prepared, path, scale=1000)
    assert product.unit_count.sum() == pytest.approx(1000 * values.sum(), rel=1e-6)


def test_a_catalogued_product_is_downloaded_for_the_nearest_year(tmp_path, settings):
    settings |= {"years": [2021], "compare": {"ghsl": {"source": "ghs_pop"}}}
    study = load_study(write_config(tmp_path, settings))
    assert [download.year for download in plan_of(study).downloads.values()] == [2020]
    assert study.compare["ghsl"].gaps == "empty"
