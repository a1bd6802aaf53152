"""What the page and its figures say, through the workflow and from its results."""

import json
import re
import shutil
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from builders.geodata import box
from builders.pages import names_in, words_in_figure, words_of
from builders.runs import censusgrid_run, write_config
from builders.studies import settings_of_units

from censusgrid.io.csv_files import write_csv
from censusgrid.report import figure_writer, page
from censusgrid.report.figure_writer import FigureWriter, figure_style
from censusgrid.report.sections import accuracy, inputs, methods


def test_the_default_target_makes_every_figure(run):
    yearly = [
        f"{name}-{year}" for name in ("map", "census", "held-out", "error") for year in (2010, 2020)
    ]
    others = ["change-2010-2020", "importance-mlrk", "variograms-mlrk", "covariates-1"]
    assert names_in(run.figures) == {*yearly, *others}
    for name in names_in(run.figures):
        words = words_in_figure(run.figures / f"{name}.svg")
        assert "=1+1 $x$ stock" in words
        assert "南京 Köln </script><script>alert(1)</script>" in words
        assert not re.search("people|population|simulated", words)


def test_the_page_gives_the_numbers_of_the_census_and_the_tables(run):
    words = words_of(run.page)
    before, after = (run.town.streets[year].people.sum() for year in (2010, 2020))
    assert f"{after:,} <b>yuan</b> in 2020, in 26 census units" in words
    assert f"{100 * abs(after / before - 1):.1f} % change in =1+1 $x$ stock since 2010" in words
    scores = pd.read_csv(run.folder / "results/tables/accuracy.csv")
    score = scores.query("protocol == 'held_out' and year == 2020 and resolution == 100").iloc[0]
    assert f"areal puts {score.pct_misplaced:.1f} % of the =1+1 $x$ stock in 2020" in words
    assert "街道 s2020-024" in words, "the street in the lake is spread by area"
    assert not re.search("people|population|imulated", words)


def test_the_plotted_estimates_give_the_score_in_the_table(results):
    census = results.censuses[2020]
    errors = census.held_out - census.counts.known_counts().training.count
    stated = float(accuracy.held_out(results, 2020)["areal"]["mae"])
    assert np.nanmean(abs(errors)) == pytest.approx(stated, rel=1e-5)


def test_the_same_results_give_the_same_bytes_in_any_place_and_style(run, results, tmp_path):
    with mpl.rc_context({"font.size": 20, "text.usetex": True}):
        page.write_report(results, tmp_path / "report.html", tmp_path / "figures")
    for path in [run.page, *run.figures.glob("[!.]*")]:
        again = tmp_path / path.relative_to(run.page.parent)
        assert again.read_bytes() == path.read_bytes(), path.name
        assert str(run.town.folder).encode() not in path.read_bytes()


def test_without_a_font_the_pdf_numbers_what_it_cannot_draw(results, tmp_path, monkeypatch):
    shipped = [each for each in mpl.font_manager.fontManager.ttflist if "mpl-data" in each.fname]
    monkeypatch.setattr(mpl.font_manager.fontManager, "ttflist", shipped)
    assert figure_writer.families_for("Köln 南京") == (["DejaVu Sans"], {"南", "京"})
    writer = FigureWriter(results, tmp_path)
    with figure_style():
        methods.importance_section(results, writer)
    writer.close()

    assert set(writer.stand_ins) == {"南京", "夜间灯光"}
    assert f"{writer.stand_ins['南京']} in a PDF stands for 南京" in (
        tmp_path / "captions.txt"
    ).read_text(encoding="utf-8")
    embedded = re.findall(
        rb"/BaseFont /\w+\+(\w+)", (tmp_path / "importance-mlrk.pdf").read_bytes()
    )
    assert set(embedded) == {b"DejaVuSans"}
    assert "夜间灯光" in words_in_figure(tmp_path / "importance-mlrk.svg")


def test_licences_are_listed_and_credited(run):
    words = words_of(run.page)
    assert "covariates.夜间灯光 own file =CC BY, © <Bureau>\x07 lights.tif" in words
    assert "mask own file not stated water.gpkg" in words
    assert "Data: =CC BY, © <Bureau>" in words_in_figure(run.figures / "map-2020.svg")


def test_simulated_data_is_labelled(results, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", [inputs.sources_section])
    page.write_report(replace(results, simulated=True), tmp_path / "report.html", tmp_path)
    assert "Simulated data." in words_of(tmp_path / "report.html")
    assert "(simulated data)" in words_in_figure(tmp_path / "map-2020.svg")


def test_a_method_worse_than_an_even_spread_is_flagged(results, tmp_path):
    header = ["method", "year", "resolution", "protocol", "pct_misplaced"]
    scores = {("mlrk", 2010): 9, ("areal", 2010): 10, ("mlrk", 2020): 11, ("areal", 2020): 10}
    rows = [[*key, 100, "held_out", score] for key, score in scores.items()]
    write_csv(iter([header, *rows]), tmp_path / "accuracy.csv")
    contents = replace(results.contents, methods=["mlrk"])
    results = replace(results, contents=contents, tables={"accuracy": tmp_path / "accuracy.csv"})
    (warning,) = accuracy.warnings(results)
    assert "worse than an even spread does in 2020" in warning


def test_many_maps_are_shown_coarser_to_keep_the_page_small(results, tmp_path, monkeypatch):
    methods = [f"method{index}" for index in range(18)]
    grids = {
        (name, year): results.grids["mlrk", year] for name in methods for year in results.years
    }
    results = replace(results, contents=replace(results.contents, methods=methods), grids=grids)
    monkeypatch.setattr(page, "SECTIONS", [])

    def sizes(limit):
        page.write_report(results, path := tmp_path / "report.html", tmp_path, limit)
        assert path.stat().st_size <= limit
        data = re.search(r'id="viewer-data">(.*)</script>', path.read_text(encoding="utf-8"))[1]
        return json.loads(data)["sizes"], path.stat().st_size

    ample, size = sizes(10**7)
    assert ample == {method: [100, 500] for method in methods}
    tight, _ = sizes(size - 40_000)
    assert tight["method0"][0] == 100 < tight["method1"][0]


def test_a_bare_study_says_what_it_lacks_and_leaves_no_old_figure(run, tmp_path):
    settings = settings_of_units(tmp_path, [box(0, 0, 150, 90)], counts=[0])
    del settings["years"]
    figures = shutil.copytree(run.figures, tmp_path / "results/figures")
    shutil.copytree(run.folder / "receipts", tmp_path / "receipts")
    (figures / "notes.txt").write_text("A user's own.")
    censusgrid_run(write_config(tmp_path, settings), tmp_path, "report", "--cores", "1")

    assert names_in(figures) == {"map", "census"}
    assert (figures / "notes.txt").exists()
    words = words_of(tmp_path / "results/report.html")
    assert "0 people, in 1 census unit" in words
    assert "not validated, since too few units" in words
    assert "Covariates The study has none" in words
    assert not re.search("Change|Groups|SDG|Comparison|Importance|Residuals|Variograms", words)
    assert not re.search(r"\b(in|for) 0\b|\bnan\b", words)
