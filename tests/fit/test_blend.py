"""`blend` against numerical gradients, a known density, and studies of awkward shapes."""

import numpy as np
import pytest
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.studies import prepare_units
from scipy.ndimage import gaussian_filter
from scipy.optimize import approx_fprime

from censusgrid.methods import cells
from censusgrid.methods.blend import Objective
from censusgrid.methods.networks import Networks, descend
from censusgrid.methods.task import Evidence, Task, fit

CELLS_PER_ZONE = 5


def random_objective(zones, random):
    share = random.dirichlet(np.ones(CELLS_PER_ZONE), zones).ravel()
    target, weight = random.lognormal(size=zones), random.dirichlet(np.ones(zones))
    sizes = np.full(zones, CELLS_PER_ZONE)
    return Objective(sizes, share, target, weight, random.random((zones, 2)))


def loss(objective, density, sharpening):
    """What `Objective.slope` is the derivative of, written out."""
    share, density = (each.reshape(-1, CELLS_PER_ZONE) for each in (objective.share, density))
    mean = (share * density).sum(axis=1) + 1e-3
    error = np.log(mean / (objective.target + 1e-3))
    if len(mean) > 3:
        distance = np.linalg.norm(objective.centres[:, None] - objective.centres, axis=2)
        error = error - 0.7 * error[distance.argsort(axis=1)[:, 1:7]].mean(axis=1)
    relative = density / mean[:, None]
    contrast = 4 * (relative - np.log1p(relative))
    spikes = (4 + relative) * np.log1p(relative / 4) - relative
    prior = (share * (contrast - 1.5 * spikes)).sum(axis=1)
    return objective.weight @ (np.hypot(error, 0.2) - sharpening * prior)


@pytest.mark.parametrize("sharpening", [0, 0.12])
@pytest.mark.parametrize("zones", [1, 3, 5, 20])
def test_the_slope_is_the_derivative_of_the_loss(zones, sharpening):
    random = np.random.default_rng(zones)
    objective = random_objective(zones, random)
    density = random.lognormal(size=zones * CELLS_PER_ZONE)
    expected = approx_fprime(density, lambda each: loss(objective, each, sharpening), 1e-7)
    np.testing.assert_allclose(objective.slope(density, sharpening), expected, atol=1e-6)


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


def chessboard(folder, counts, edge, layers, members=4):
    """Square units of `edge` cells, laid out as `counts` is."""
    metres, rows = 100 * edge, len(counts)
    shapes = [
        box(
            column * metres, (rows - row - 1) * metres, (column + 1) * metres, (rows - row) * metres
        )
        for row, column in np.ndindex(counts.shape)
    ]
    for name, values in layers.items():
        corner = north_up(X, Y + rows * metres, 100)
        write_raster(folder / f"{name}.tif", values.astype(np.float32), corner)
    return prepare_units(
        folder,
        shapes,
        counts=counts.ravel(),
        grid={"crs": CRS, "resolutions": [100]},
        covariates={name: {"kind": "raster", "path": f"{name}.tif"} for name in layers},
        blend={"members": members},
    )


def grid_of(prepared, method="blend"):
    return read_band(prepared.write(method)[2020][100])


def importances(prepared):
    year = prepared.years[2020]
    evidence = Evidence(year.partition, year.covariates, year.census.known_counts(), {}, {})
    task = Task({2020: evidence}, 100, prepared.study.blend, 0, 1, None)
    found = fit("blend", task).findings.of_year(2020).importances
    return {each.covariate: each.percent for each in found}


def misplaced(grid, truth):
    return np.abs(grid - truth).sum() / 2 / truth.sum()


@pytest.mark.parametrize(("decoys", "error_share"), [(0, 0.3), (2, 0.3), (39, 0.6)])
def test_a_known_density_is_recovered_and_its_layer_named(tmp_path, decoys, error_share):
    truth = settled((64, 64))
    layers = {f"decoy{seed}": field(truth.shape, seed + 1) for seed in range(decoys)}
    prepared = chessboard(tmp_path, unit_sums(truth, 8), 8, layers | {"homes": truth / 3})
    blend, areal = (misplaced(grid_of(prepared, each), truth) for each in ("blend", "areal"))
    assert blend < error_share * areal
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
