"""What a covariate is built from: other covariates, their years, and the counts of a fold."""

import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
from derived_town import SHAPE, Town, read_all
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from censusgrid.core.files import load
from censusgrid.covariates.derived import draw_density_type
from censusgrid.validation.folds import Folds

RAW = {"kind": "raster", "path": "a.tif"}


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)


def formula(text):
    return {"kind": "formula", "formula": text}


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"x": formula("a + b")}, "covariates.x: no covariate 'b'; there are a, x"),
        ({"x": formula("a.red")}, "no layer 'a.red'; there are a"),
        ({"x": formula("x")}, "x needs x"),
        ({"x": formula("y"), "y": {"kind": "principal_component", "of": ["a", "x"]}}, "x needs y"),
        ({"x": formula("t"), "t": {"kind": "density_type"}}, "'t' comes from the counts"),
        ({"x": formula("a +")}, "not a formula"),
        ({"x": formula("a ^ 2")}, "cannot hold 'a \\^ 2'"),
        ({"x": formula("a.tofile('copy')")}, "cannot hold"),
        ({"x": formula("open(a)")}, r"no function open\(\)"),
        ({"x": formula("max(a)")}, "two or more"),
        ({"x": formula("study_max(2 * a)")}, "name of a layer"),
        ({"x": formula("1 + 1")}, "names no layer"),
        ({"x": {"kind": "bands", "bands": {"r": {"path": "r.tif"}}, "formula": "a"}}, "no band a"),
        ({"x": {"kind": "buildings", "path": "b.shp", "layers": "volume"}}, "need the column"),
    ],
)
def test_mistakes_are_found_in_the_config(town, covariates, message):
    with pytest.raises(ValidationError, match=message):
        town.study({"a": RAW} | covariates)


def test_each_input_takes_the_year_nearest_to_the_study_year(town):
    def dated(*years):
        return {year: town.raster(f"of{year}", np.full(SHAPE, year - 2000)) for year in years}

    covariates = {
        "a": {"kind": "raster", "path": dated(2010, 2020)},
        "b": {"kind": "raster", "path": dated(2012, 2015)},
        "both": formula("100 * a + b"),
        "alone": formula("2 * a"),
        "bands": {
            "kind": "bands",
            "bands": {"a": {"path": dated(2010, 2020)}, "b": {"path": dated(2012, 2015)}},
            "formula": "100 * a + b",
        },
    }
    prepared = town.prepare(covariates, years=[2016])
    layers = read_all(prepared.years[2016].covariates, prepared.years[2016].partition.grid)
    assert_allclose([layers["both"], layers["bands"]], 2015)
    assert prepared.plan.covariate_vintage("alone", 2016) == "2020"


def test_the_density_type_shows_nothing_of_hidden_counts(town):
    prepared = town.prepare({"dense": {"kind": "density_type", "threshold": 3000}})
    year = prepared.years[2020]
    known_counts = year.census.known_counts()
    folds = Folds(known_counts, group=np.array([0, 0, 1, 1]), fold=np.array([0, 0, 1, 1]))
    views = [known_counts, folds.known_without(0), folds.known_without(1)]
    # Units hold 20,000, 100, 1,000 and 4,000 per km²; their districts 10,050 and 2,500.
    for view, types in zip(views, [[1, 0, 0, 1], [1, 1, 0, 1], [1, 0, 0, 0]], strict=True):
        drawn = draw_density_type(
            prepared.study.covariates["dense"], year.partition.grid, year.partition, view
        )
        top_row = np.hstack([drawn.render(window)[0, 0] for window in range(3)])
        assert_array_equal(top_row, np.repeat(types, 10))
    assert list(year.covariates.layers) == ["dense"]


def run(town, settings, *targets):
    (town.folder / "study.yaml").write_text(json.dumps(settings))
    command = [sys.executable, "-c", "from censusgrid.cli import main; main()", "run"]
    done = subprocess.run(
        [*command, "-c", "study.yaml", *targets], cwd=town.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def test_a_derived_covariate_is_rebuilt_with_its_input_and_without_the_counts(town):
    covariates = town.given(a=np.full(SHAPE, 3), b=np.ones(SHAPE))
    settings = town.settings(
        covariates | {"x": formula("2 * a"), "dense": {"kind": "density_type"}}
    )
    settings["census"]["levels"][1]["counts"]["value"] = "no_such_column"
    built = town.folder / "results" / "covariates"
    run(town, settings, "covariates")
    assert_allclose(read(built / "x" / "all.tif"), 6)
    unrelated = (built / "b" / "all.tif").stat().st_mtime_ns

    town.raster("a", np.full(SHAPE, 5))
    settings["covariates"]["b"]["intermediate"] = False
    run(town, settings, "covariates")
    assert_allclose(read(built / "x" / "all.tif"), 10)
    assert (built / "b" / "all.tif").stat().st_mtime_ns == unrelated


def test_a_fold_of_the_workflow_learns_from_its_own_density_type(town):
    # Strips of 0.3 km², by turns far above and below the threshold. Two together are above it.
    strips = [shapely.box(x, 0, x + 100, 3000) for x in range(0, 4000, 100)]
    unit, people = np.arange(40), np.tile([9000, 0], 20)
    town.vector("units", strips, unit=unit + 10, district=unit // 2, people=people)
    dense = {"kind": "density_type", "threshold": 3000}
    settings = town.settings(town.given(a=np.ones(SHAPE)) | {"dense": dense}, methods=["mlr"])
    run(town, settings, "work/summaries/0/2020/0.windows")
    zone = load(town.folder / "work/known_counts/0/2020.pickle").training.of_unit
    hidden = np.bincount(zone)[zone] > 1
    assert hidden.any()
    types = read(town.folder / "work/from_counts/dense/0/2020.tif")
    assert_array_equal(types[0], hidden | (people > 0))

    jobs = run(town, settings, "work/methods/mlr/0/100m/2020/models.pickle", "--dry-run")
    assert "work/summaries/0/2020" in jobs
    assert "work/from_counts/dense/0/2020" in jobs
    assert "/all/2020" not in jobs
    assert "results/covariates/a/" not in jobs
