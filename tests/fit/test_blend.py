"""`blend` against numerical gradients, and on simulated towns whose people are known."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
from builders.geodata import CRS, X, Y, box, north_up, write_features, write_raster
from builders.studies import prepare_settings, settings_of_units
from scipy.ndimage import gaussian_filter
from scipy.optimize import approx_fprime

from censusgrid.methods import cells
from censusgrid.methods.blend.sample import Sample
from censusgrid.methods.networks import Networks, descend
from censusgrid.methods.task import Evidence, Task, fit

CELLS_PER_ZONE = 5


def random_objective(zones, random):
    share = random.dirichlet(np.ones(CELLS_PER_ZONE), zones).ravel()
    target, weight = random.lognormal(size=zones), random.uniform(1, 4, zones)
    sizes, empty = np.full(zones, CELLS_PER_ZONE), np.full(zones, 1e-3)
    return Sample(None, share, sizes, target, empty, weight, random.random((zones, 2)))


def loss(objective, density, sharpening):
    """What `Sample.slope` is the derivative of, written out."""
    share, density = (each.reshape(-1, CELLS_PER_ZONE) for each in (objective.share, density))
    mean = (share * density).sum(axis=1) + 1e-3
    error = np.log(mean / (objective.target + 1e-3))
    if len(mean) > 3:
        distance = np.linalg.norm(objective.centres[:, None] - objective.centres, axis=2)
        error = error - 0.6 * error[distance.argsort(axis=1)[:, 1:7]].mean(axis=1)
    relative = density / mean[:, None]
    contrast = 4 * (relative - np.log1p(relative))
    spikes = (4 + relative) * np.log1p(relative / 4) - relative
    prior = (share * (contrast - 1.8 * spikes)).sum(axis=1)
    return np.average(np.hypot(error, 0.23) - sharpening * prior, weights=objective.weight)


@pytest.mark.parametrize("sharpening", [0, 0.12])
@pytest.mark.parametrize("zones", [1, 3, 5, 20])
def test_the_slope_is_the_derivative_of_the_loss(zones, sharpening):
    random = np.random.default_rng(zones)
    objective = random_objective(zones, random)
    density = random.lognormal(size=zones * CELLS_PER_ZONE)
    expected = approx_fprime(density, lambda each: loss(objective, each, sharpening), 1e-7)
    np.testing.assert_allclose(objective.gradient(density, sharpening), expected, atol=1e-6)


def test_each_weight_first_moves_against_its_numerical_gradient():
    """Adam's first step keeps only the gradient's sign. A step of size 0 shows the start."""
    random = np.random.default_rng(0)
    objective = random_objective(100, random)
    inputs = random.normal(size=(3, 100 * CELLS_PER_ZONE)).astype(np.float32)

    def after_a_step(size):
        layers = descend(inputs, objective, np.ones(3), 0.12, (1, size), np.random.default_rng(1))
        return np.concatenate([layer.ravel() for layer in layers]).astype(float)

    def penalised_loss(weights):
        hidden, output = weights[:64].reshape(16, 4), weights[64:]
        active = (hidden[:, :3] @ inputs + hidden[:, 3:]).clip(0)
        density = np.logaddexp(0, output[:-1] @ active + output[-1]) ** 2
        decay = 0.02 / 2 * ((hidden[:, :3] ** 2).sum() + (output[:-1] ** 2).sum())
        return loss(objective, density, 0.12) + decay

    start = after_a_step(0)
    gradient = approx_fprime(start, penalised_loss, 1e-7)
    clear = np.abs(gradient) > 1e-6
    assert clear.mean() > 0.9
    np.testing.assert_equal(np.sign(after_a_step(0.01) - start)[clear], -np.sign(gradient)[clear])


def test_the_ensemble_is_the_square_of_its_members_mean():
    random = np.random.default_rng(0)
    shapes = (3, 16, 5), (3, 17), (4, 1300)
    hidden, output, inputs = (random.normal(size=shape).astype(np.float32) for shape in shapes)
    roots = [
        np.logaddexp(0, last[:-1] @ (first[:, :-1] @ inputs + first[:, -1:]).clip(0) + last[-1])
        for first, last in zip(hidden, output, strict=True)
    ]
    density = Networks(hidden, output).density(inputs)
    np.testing.assert_allclose(density, np.mean(roots, axis=0) ** 2, rtol=1e-4, atol=1e-6)


def field(shape, seed):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return values / values.std()


def settled(shape):
    """People per cell, on half of the land."""
    return 40 * field(shape, 0).clip(0)


def unit_sums(cells, edge):
    return cells.reshape(len(cells) // edge, edge, -1, edge).sum(axis=(1, 3))


def squares(shape, edge):
    """Each unit as its rows and columns."""
    starts = itertools.product(*(range(0, size, edge) for size in shape))
    return [np.s_[row : row + edge, column : column + edge] for row, column in starts]


def town(folder, units, counts, layers, kind="raster", years=(2020,), **settings):
    """`counts` are per unit and `layers` per cell. Either may be a dict by year."""
    folder, height = Path(tempfile.mkdtemp(dir=folder)), max(rows.stop for rows, _ in units)
    corners = [(c.start, height - r.stop, c.stop, height - r.start) for r, c in units]
    shapes = [box(*np.multiply(each, 100)) for each in corners]

    def written(name, values):
        if isinstance(values, dict):
            return {year: written(f"{name}{year}", each) for year, each in values.items()}
        corner = north_up(X, Y + 100 * height, 100)
        return write_raster(folder / f"{name}.tif", np.float32(values), corner, nodata=np.nan).name

    settings = settings_of_units(
        folder,
        shapes,
        years=list(years),
        grid={"crs": CRS, "resolutions": [100]},
        covariates={name: {"kind": kind, "path": written(name, v)} for name, v in layers.items()},
        **{"blend": {"members": 6}} | settings,
    )
    by_year = counts if isinstance(counts, dict) else {2020: counts}
    columns = {f"y{year}": np.ravel(each) for year, each in by_year.items()}
    write_features(folder / "units.gpkg", shapes, {"unit": range(len(shapes)), **columns})
    settings["census"]["levels"][0]["counts"]["value"] = {year: f"y{year}" for year in by_year}
    return prepare_settings(folder, settings)


def chessboard(folder, counts, edge, layers, **settings):
    """Square units of `edge` cells, laid out as `counts` is."""
    return town(folder, squares(np.multiply(counts.shape, edge), edge), counts, layers, **settings)


def grid_of(prepared, method="blend"):
    return prepared.cells(method)[-1]


def mapped(folder, truth, layers, **settings):
    return grid_of(chessboard(folder, unit_sums(truth, 8), 8, layers, **settings))


def importances(prepared):
    year = prepared.years[2020]
    evidence = Evidence(year.partition, year.covariates, year.census.known_counts(), {}, {})
    task = Task({2020: evidence}, 100, prepared.study.blend, 0, 1, None)
    found = fit("blend", task).findings.of_year(2020).importances
    return {each.covariate: each.percent for each in found}


def misplaced(grid, truth):
    return np.abs(grid - truth).sum() / 2 / truth.sum()


@pytest.mark.parametrize("decoys", [0, 2, 39])
def test_a_known_density_is_recovered_and_its_layer_named(tmp_path, decoys):
    truth = settled((64, 64))
    layers = {f"decoy{seed}": field(truth.shape, seed + 1) for seed in range(decoys)}
    prepared = chessboard(tmp_path, unit_sums(truth, 8), 8, layers | {"homes": truth / 3})
    blend, areal = (misplaced(grid_of(prepared, each), truth) for each in ("blend", "areal"))
    assert blend < areal / 20
    percent = importances(prepared)
    assert sum(percent.values()) == pytest.approx(100)
    assert percent.pop("homes") > 5 * max(percent.values(), default=0)


def test_more_units_than_a_member_sees(tmp_path):
    truth = settled((120, 120))
    prepared = chessboard(tmp_path, unit_sums(truth, 4), 4, {"homes": truth})
    blend, areal = (misplaced(grid_of(prepared, each), truth) for each in ("blend", "areal"))
    assert blend < areal / 2


@pytest.mark.parametrize(
    "counts",
    [
        [[500]],
        [[500, 90]],
        [[500, 90, 2000]],
        [[0, 0], [0, 0]],
        [[0, 0], [0, 70]],
        [[0, 300, 0], [40, 0, 70]],
        [[1, 1e6, 10], [1e5, 100, 1e4]],
    ],
    ids=str,
)
def test_few_empty_or_unequal_units_keep_their_counts(tmp_path, counts):
    counts = np.array(counts, float)
    layer = settled(np.multiply(counts.shape, 10))
    grid = grid_of(chessboard(tmp_path, counts, 10, {"homes": layer}))
    np.testing.assert_allclose(unit_sums(grid, 10), counts, rtol=1e-6)
    assert grid.min() >= 0


def test_the_unit_of_the_counts_does_not_shape_the_map(tmp_path_factory):
    truth = settled((32, 32))
    small, large = (
        grid_of(chessboard(tmp_path_factory.mktemp("town"), counts, 8, {"homes": truth}))
        for counts in (unit_sums(truth, 8), unit_sums(truth, 8) * 2**30)
    )
    assert misplaced(large / 2**30, small) < 1e-3


TRUTH = settled((80, 80))


def noisy(spread, seed):
    """A layer that knows where people are, and roughly how many."""
    return TRUTH * np.exp(spread * field(TRUTH.shape, seed))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return mapped(tmp_path_factory.mktemp("town"), TRUTH, {"homes": noisy(0.5, 1)})


def test_layers_of_noise_cost_next_to_nothing(tmp_path, usual):
    noise = {f"noise{seed}": field(TRUTH.shape, seed) for seed in range(10, 30)}
    grid = mapped(tmp_path, TRUTH, {"homes": noisy(0.5, 1), **noise})
    assert misplaced(grid, TRUTH) < misplaced(usual, TRUTH) + 0.01


def test_the_zero_of_a_layer_does_not_shape_the_map(tmp_path, usual):
    assert misplaced(mapped(tmp_path, TRUTH, {"homes": noisy(0.5, 1) + 500}), usual) < 1e-3


def test_two_seeds_give_nearly_the_same_map(tmp_path):
    """The town has more cells than a member learns from."""
    truth = settled((160, 160))
    counts, layers = unit_sums(truth, 20), {"homes": truth * np.exp(0.5 * field(truth.shape, 1))}
    grids = (grid_of(chessboard(tmp_path, counts, 20, layers, seed=seed)) for seed in (0, 1))
    assert 0 < misplaced(*grids) < 0.02


def test_one_more_person_changes_the_map_by_a_few(tmp_path, usual):
    counts = unit_sums(TRUTH, 8)
    counts[4, 4] += 1
    grid = grid_of(chessboard(tmp_path, counts, 8, {"homes": noisy(0.5, 1)}))
    assert np.abs(grid - usual).sum() < 20


@pytest.mark.parametrize("heat", [3, 1000])
def test_a_hot_pixel_does_not_take_its_units_people(tmp_path, heat):
    layer = TRUTH.copy()
    layer[np.unravel_index(TRUTH.argmax(), TRUTH.shape)] *= heat
    grid = mapped(tmp_path, TRUTH, {"homes": layer})
    assert grid.max() < 2 * TRUTH.max()
    assert misplaced(grid, TRUTH) < 0.02


@pytest.mark.parametrize("edge", [10, 20])
def test_the_only_village_of_a_vast_unit_keeps_its_people(tmp_path, edge):
    truth, village = np.zeros((200, 240)), np.s_[150:155, 180:184]
    truth[:40, :40], truth[village] = 100 * np.exp(0.6 * field((40, 40), 2)), 100
    units = [*squares((40, 40), edge), np.s_[0:200, 40:240]]
    grid = grid_of(town(tmp_path, units, [truth[unit].sum() for unit in units], {"homes": truth}))
    assert grid[village].sum() > 0.9 * 2000


@pytest.mark.parametrize(("kind", "gap"), [("raster", np.nan), ("count", np.nan), ("count", 0)])
def test_a_layer_that_is_missing_in_part_harms_neither_side(tmp_path, kind, gap):
    good, poor, west, east = noisy(0.2, 1), noisy(0.9, 2), np.s_[:, :32], np.s_[:, 32:]
    partial = good.copy()
    partial[east] = gap
    whole, without, patchy = (
        mapped(tmp_path, TRUTH, {"poor": poor, **layer}, kind=kind)
        for layer in ({"good": good}, {}, {"good": partial})
    )
    assert misplaced(patchy[west], TRUTH[west]) < misplaced(whole[west], TRUTH[west]) + 0.015
    assert misplaced(patchy[east], TRUTH[east]) < misplaced(without[east], TRUTH[east]) + 0.015


def test_cells_follow_their_own_zone_from_year_to_year(tmp_path):
    """Every other zone grows. The others must not change, and no cell may turn back."""
    counts = unit_sums(TRUTH, 8)
    growth = 1 + 0.5 * (np.indices(counts.shape).sum(axis=0) % 2)
    by_year, layers = {2010: counts, 2020: counts * growth}, {"homes": noisy(0.5, 1)}
    years = [2010, 2013, 2017, 2020]
    series = town(tmp_path, squares(TRUTH.shape, 8), by_year, layers, years=years).cells("blend")
    np.testing.assert_allclose(series[-1], series[0] * np.kron(growth, np.ones((8, 8))), rtol=1e-4)
    assert (np.diff(series, axis=0) > -1e-4).all()


def test_new_buildings_attract_the_growth_of_their_zone(tmp_path):
    estates = (TRUTH == 0) & (field(TRUTH.shape, 3) > 1.5)
    truths = {2010: TRUTH, 2020: TRUTH + 60 * estates}
    counts = {year: unit_sums(truth, 8) for year, truth in truths.items()}
    homes = {year: truth * np.exp(0.1 * field(truth.shape, 4)) for year, truth in truths.items()}
    prepared = town(tmp_path, squares(TRUTH.shape, 8), counts, {"homes": homes}, years=truths)
    before, after = prepared.cells("blend")
    assert misplaced(after - before, 60 * estates) < 0.1


@pytest.fixture(scope="module")
def hill():
    row, column = np.indices((50, 50))
    return 100 * np.exp(-((row - 22) ** 2 + (column - 27) ** 2) / 400)


def test_without_covariates_it_smooths(tmp_path, hill):
    prepared = chessboard(tmp_path, unit_sums(hill, 10), 10, {})
    blend, areal = grid_of(prepared), grid_of(prepared, "areal")

    def border_steps(grid):
        return sum(np.abs(np.diff(each, axis=0)[9::10]).sum() for each in (grid, grid.T))

    assert border_steps(blend) < border_steps(areal) / 3
    assert misplaced(blend, hill) < misplaced(areal, hill) / 2


def test_constant_layers_change_nothing(tmp_path_factory, hill):
    constants = {"zero": np.zeros(hill.shape), "seven": np.full(hill.shape, 7)}
    without, constant = (
        chessboard(tmp_path_factory.mktemp("town"), unit_sums(hill, 10), 10, layers)
        for layers in ({}, constants)
    )
    np.testing.assert_allclose(grid_of(constant), grid_of(without), rtol=1e-4)
    assert not any(importances(constant).values())


@pytest.mark.parametrize("sigma", [0.5, 2.5, 6])
def test_the_blur_equals_scipys(sigma):
    values = np.random.default_rng(0).random((150, 111), np.float32)
    expected = gaussian_filter(values, sigma, truncate=3)[20:-20, 20:-20]
    np.testing.assert_allclose(cells._blur(values, sigma, 20), expected, rtol=1e-5)
