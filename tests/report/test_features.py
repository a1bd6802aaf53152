"""The sections that only some studies have."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from builders.pages import names_in, words_in_figure, words_of
from builders.reports import GROUP

from censusgrid.config.methods import METHODS
from censusgrid.io.csv_files import write_csv
from censusgrid.report import page
from censusgrid.report.blocks import Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import OUTSIDE
from censusgrid.report.sections import comparison, counts, methods, residuals, sdg


@pytest.fixture
def words(full_run):
    return words_of(full_run.page).replace("\N{MINUS SIGN}", "-")


@pytest.fixture
def drawn(full_results, tmp_path, monkeypatch):
    """Runs a part of the report, and gives the arguments of each map that it would draw."""

    def run(module, part, drawing):
        maps = []
        monkeypatch.setattr(module, drawing, lambda _, *arguments: maps.append(arguments))
        monkeypatch.setattr(FigureWriter, "write", lambda *_: None)
        part(full_results, FigureWriter(full_results, tmp_path))
        return maps

    return run


def table(run, name):
    return pd.read_csv(run.folder / f"results/tables/{name}.csv")


def test_each_feature_has_its_figures_and_none_names_a_folder(full_run):
    differences = [f"difference-其他-2020-{version}" for version in ("published", "rescaled")]
    sdg_maps = ["sdg-cells", "sdg-level-district", "sdg-level-street"]
    others = ["share-band2", "clusters-2020", "coefficients-gwr"]
    assert names_in(full_run.figures) > {*differences, *sdg_maps, *others}
    for path in [full_run.page, *full_run.figures.glob("[!.]*")]:
        assert str(full_run.town.folder).encode() not in path.read_bytes(), path.name


def test_an_interpolated_year_is_labelled_wherever_it_is_shown(full_run, words):
    assert "The counts of 2015 are interpolated from the censuses of 2010 and 2020" in words
    for name in ("map-2015", "census-2015", "change-2015-2020", "sdg-cells"):
        assert "2015 (interpolated)" in words_in_figure(full_run.figures / f"{name}.svg")
    assert "Interpolated people per km² of each unit" in words


def test_a_study_without_a_mapped_census_claims_no_validation(full_results, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", [counts.census_section, residuals.residuals_section])
    results = replace(
        full_results,
        contents=replace(full_results.contents, years=[2015]),
        censuses={2015: full_results.censuses[2015]},
    )
    page.write_report(results, tmp_path / "report.html", tmp_path)
    words = words_of(tmp_path / "report.html")
    assert "people in 2015 (interpolated), in" in words
    assert "Not validated since no mapped year has a census" in words
    assert not re.search("Counted|misplaced|Moran", words)


def test_what_settings_did_to_a_census_is_shown_even_if_it_is_not_mapped(words):
    assert "2010 rescaled the counts within district d0" in words
    assert "2010 Left out the rows of homeless, as `skip_ids` says" in words
    assert "2010 Gave the count of annex to s2020-001" in words


def test_group_totals_are_those_of_the_bands(full_run, words):
    with rasterio.open(full_run.folder / "results/grids/gwr/2020/100m.tif") as grid:
        total, young, _ = np.nansum(grid.read(), axis=(1, 2), dtype=float)
    row = rf"age {re.escape(GROUP)} \S+ \S+ % {young:,.0f} {100 * young / total:.1f} % age =1\+1"
    assert re.search(row, words)


def test_the_comparison_gives_both_sides_and_the_improvement(full_results, tmp_path):
    def scoring(resolution, protocol, ours):
        """The product's errors are all 20, and its R² is 0.5."""
        labels = ["其他", 2019, "gwr", 2020, resolution, protocol, "truth", 2, 30]
        for measure in ("mae", "rmse", "pct_rmse", "pct_misplaced"):
            yield [*labels, measure, 20, ours, 20 - ours, 100 - 5 * ours]
        yield [*labels, "r2", 0.5, 0.75, 0.25, ""]

    rows = [*scoring(500, "held_out", 19), *scoring(100, "held_out", 15)]
    rows += [*scoring(100, "reference", 10), *scoring(100, "reference_blurred", 22)]
    header = pd.read_csv(full_results.tables["comparison"]).columns[:14]
    write_csv(iter([list(header), *rows]), path := tmp_path / "comparison.csv")
    results = replace(full_results, tables={"comparison": path})
    blocks = comparison.accuracy(results)
    hidden, references = (
        [" ".join(" ".join(row).split()) for row in block.rows]
        for block in blocks
        if isinstance(block, Table)
    )
    assert hidden == [
        "2020 其他 of 2019 20.0 % 20 20 20.0 % 0.50",
        "gwr 15.0 % 15 15 15.0 % 0.75",
        "Improvement +25.0 % +25.0 % +25.0 % +25.0 % +0.25",
    ]
    assert references[1].replace("\N{MINUS SIGN}", "-") == (
        "2020 其他 of 2019 truth 100 m, blurred alike 20.0 % 22.0 % -10.0 % 20 22 -10.0 %"
    )
    assert "blurred alike" in blocks[-1].text


def test_the_mapped_differences_add_up_to_those_of_the_totals(full_run, drawn):
    maps = drawn(comparison, comparison.agreement, "map_of_cells")
    rows = table(full_run, "agreement").query("year == 2020").sort_values("rescaled")
    people = [np.nansum(cells.values) * 0.1**2 for _, cells, *_ in maps]
    assert people == pytest.approx(list(rows.grid_total - rows.product_total), rel=2e-3, abs=0.1)


def test_sdg_maps_give_each_street_its_class(full_run, full_results, words, drawn):
    rows = table(full_run, "sdg")
    assert f"a ratio of {rows.ratio[0]:.2f}, in class {rows['class'][0]:.0f}" in words
    _, (labels, values, _, scale) = drawn(sdg, sdg.sdg_section, "map_of_labels")
    frame, classes = full_results.maps.canvas, rows.set_index("id")["class"]
    streets = full_run.town.streets[2020].loc[lambda each: each.area > 1e5]
    for street, point in zip(streets.street, streets.representative_point(), strict=True):
        row, column = np.array([frame.top - point.y, point.x - frame.left]) // frame.size
        label = labels[int(row), int(column)]
        assert label != OUTSIDE
        np.testing.assert_equal(values[label] + 1, classes[street])
    assert scale.blank == f"undefined, n = {rows[rows.level == 'street'].ratio.isna().sum()}"


def test_the_cluster_map_has_every_zone_with_a_residual(full_run, words, drawn):
    assert f"Moran's I is {table(full_run, 'moran').moran_i[0]:z.2f}," in words
    ((_, values, blank, scale),) = drawn(residuals, residuals.residuals_section, "map_of_zones")
    rows = table(full_run, "residuals")
    assert rows.remainder.any()
    names = {"HH": "high among high", "HL": "high among low", "": "no pattern"}
    names |= {"LL": "low among low", "LH": "low among high"}
    shown = [scale.names[int(code)].partition(" (")[0] for code in values[~blank]]
    assert shown == [names[cluster] for cluster in rows.cluster.fillna("")]


def test_every_method_is_described():
    assert methods.DESCRIPTIONS.keys() == METHODS.keys()


def test_pictures_that_would_overfill_the_page_are_only_files(full_results, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", [residuals.residuals_section])
    monkeypatch.setattr(page, "_PICTURE_SHARE", 1e-4)
    page.write_report(full_results, tmp_path / "report.html", tmp_path)
    assert "in 2020: too large for this page" in words_of(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 1
    assert "clusters-2020" in names_in(tmp_path)
