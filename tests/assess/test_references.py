"""A grid of 10 people in each of 2 by 4 cells, scored by hand."""

import numpy as np
import pytest
from builders.geodata import X, Y, box, north_up, write_features, write_raster
from builders.studies import prepare_settings, prepare_units, settings_of_units

from censusgrid.config.assessment import GridReference, UnitsReference
from censusgrid.config.methods import TrainingGrid
from censusgrid.errors import InputError
from censusgrid.steps.scoring import ScoreReference
from censusgrid.validation.against_reference import (
    Referenced,
    score_on_grid,
    score_on_reference,
    score_on_units,
)


@pytest.fixture
def prepared(tmp_path):
    return prepare_units(tmp_path, [box(0, 0, 400, 200)], counts=[80])


def on_grid(prepared, truth, pixel):
    path = write_raster(
        prepared.folder / "truth.tif", np.float32(truth), north_up(X, Y + 200, pixel)
    )
    spec, grids = GridReference(kind="grid", path=path), {"areal": prepared.write("areal")[2020]}
    scores = score_on_grid("truth", Referenced(spec, 2020, prepared.years[2020].partition, grids))
    return {score.resolution: (score.measures["n"], score.measures["mae"]) for score in scores}


def test_cells_without_truth_or_outside_the_study_are_left_out(prepared):
    truth = [[17, 3, 10, np.nan, 99], [10, 10, 10, 17, 99]]
    assert on_grid(prepared, truth, 100) == {200: (2, 3.5), 100: (7, 3)}


def test_grids_finer_than_the_reference_get_no_score(prepared):
    assert on_grid(prepared, [[30, 50]], 200) == {200: (2, 10)}


@pytest.mark.parametrize(
    ("truth", "pixel", "complaint"),
    [([[80]], 400, "coarser than any"), ([[np.nan]], 100, "no data")],
)
def test_a_reference_that_can_score_nothing_is_refused(prepared, truth, pixel, complaint):
    with pytest.raises(InputError, match=complaint):
        on_grid(prepared, truth, pixel)


def on_units(prepared, shapes, people):
    columns = {"code": list("abcd")[: len(shapes)], "people": people}
    path = write_features(prepared.folder / "truth.gpkg", shapes, columns)
    spec = UnitsReference(kind="units", boundaries=path, id="code", counts={"value": "people"})
    grids = {"areal": prepared.write("areal")[2020]}
    finest = score_on_units("truth", Referenced(spec, 2020, prepared.years[2020].partition, grids))[
        -1
    ]
    return finest.resolution, finest.measures["n"], finest.measures["mae"]


def test_cells_go_to_the_polygon_under_their_centre(prepared):
    shapes = [box(0, 0, 120, 200), box(120, 0, 400, 200), box(400, 0, 900, 900)]
    assert on_units(prepared, shapes, [24, 56, 999]) == (100, 2, 4)


def test_a_small_polygon_far_from_the_study_is_not_scored(prepared):
    shapes = [box(0, 0, 400, 200), box(5000, 0, 5100, 100)]
    assert on_units(prepared, shapes, [80, 999]) == (100, 1, 0)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("grid", {200: (2, 6), 100: (6, 2)}), ("units", {200: (1, 8), 100: (1, 8)})],
)
def test_the_ground_of_a_training_grid_is_not_scored(prepared, kind, expected):
    """It is a crop of the truth's first column, and then of all of it."""
    truth, corner = np.float32([[90, 12, 12, 12]] * 2), north_up(X, Y + 200, 100)
    columns = {"code": ["a", "b"], "people": [204, 48]}
    halves = [box(0, 0, 200, 200), box(200, 0, 400, 200)]
    units = write_features(prepared.folder / "truth.gpkg", halves, columns)
    spec = {
        "grid": GridReference(
            kind="grid", path=write_raster(prepared.folder / "a.tif", truth, corner)
        ),
        "units": UnitsReference(
            kind="units", boundaries=units, id="code", counts={"value": "people"}
        ),
    }[kind]
    partition, grids = prepared.years[2020].partition, {"areal": prepared.write("areal")[2020]}

    def scored(width):
        crop = write_raster(prepared.folder / f"crop{width}.tif", truth[:, :width], corner)
        return score_on_reference(
            "truth", Referenced(spec, 2020, partition, grids, TrainingGrid(path=crop))
        )

    found = {each.resolution: (each.measures["n"], each.measures["mae"]) for each in scored(1)}
    assert found == expected
    with pytest.raises(InputError, match="`training_grid` covers all of it"):
        scored(4)


@pytest.mark.parametrize(("kind", "mae", "share"), [("grid", 2, 0.5), ("units", 8, 0.5)])
def test_change_is_scored_where_a_reference_has_two_years(tmp_path, kind, mae, share):
    """Every cell gains 4 on the map. In truth those on the left gain 6, and the others 2."""
    settings = settings_of_units(tmp_path, [box(0, 0, 400, 200)], years=[2010, 2020])
    columns = {"unit": ["u0"], "then": [80], "now": [112]}
    write_features(tmp_path / "units.gpkg", [box(0, 0, 400, 200)], columns)
    counts = {"value": {2010: "then", 2020: "now"}}
    settings["census"]["levels"][0]["counts"] = counts
    for year, row in {2010: [1, 1, 19, 19], 2020: [7, 7, 21, 21]}.items():
        write_raster(tmp_path / f"{year}.tif", np.float32([row] * 2), north_up(X, Y + 200, 100))
    halves = {"code": ["a", "b"], "then": [4, 76], "now": [28, 84]}
    write_features(tmp_path / "truth.gpkg", [box(0, 0, 200, 200), box(200, 0, 400, 200)], halves)
    specs = {
        "grid": {"path": {2010: "2010.tif", 2020: "2020.tif"}},
        "units": {"boundaries": "truth.gpkg", "id": "code", "counts": counts},
    }
    settings["reference"] = {"truth": {"kind": kind, **specs[kind]}}
    prepared = prepare_settings(tmp_path, settings)
    [first], [second] = (
        prepared.get(ScoreReference("truth", year).outputs(prepared.plan)) for year in (2010, 2020)
    )
    assert {each.protocol for each in first} == {"reference"}
    finest = second[-1]
    assert (finest.protocol, finest.since, finest.resolution) == ("change", 2010, 100)
    assert (finest.measures["mae"], finest.measures["change_error"]) == pytest.approx((mae, share))
