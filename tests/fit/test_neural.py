"""The perceptrons: what they recover, and what a training grid may and may not tell them."""

import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio.warp
from builders.geodata import CRS, X, Y, box, north_up, read_band, write_raster
from builders.runs import censusgrid_run, planned_jobs, rules_of, write_config
from builders.studies import prepare_settings, settings_of_units
from scipy.ndimage import gaussian_filter, uniform_filter

from censusgrid.config.loading import load_study
from censusgrid.errors import InputError
from censusgrid.layout import FOLDS
from censusgrid.methods.neural.fitting import Deviance
from censusgrid.methods.neural.model import Features
from censusgrid.pipeline import prepare
from censusgrid.plan.timeline import resolve
from censusgrid.steps.preparing import HideCounts

METHODS = ["neural", "neural_staged"]
CELLS, EDGE = 48, 8
CORNER = X, Y + 100 * CELLS


def field(seed):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=(CELLS, CELLS)), 2)
    return values / values.std()


HOMES = field(0)
# Empty at both ends of the covariate, which no straight line describes.
TRUTH = 50 * (1 - abs(HOMES - 0.5)).clip(0)
WEST = np.where(np.arange(CELLS) < CELLS // 2, TRUTH, np.nan)


def block_sums(cells, edge):
    return cells.reshape(len(cells) // edge, edge, -1, edge).sum(axis=(1, 3))


def misplaced_in_the_east(grid):
    east = np.s_[:, CELLS // 2 :]
    return abs(grid - TRUTH)[east].sum() / 2 / TRUTH[east].sum()


class Town:
    def __init__(self, folder):
        layers = {"homes": HOMES, "decoy": field(1)}
        for name, values in layers.items():
            write_raster(folder / f"{name}.tif", values, north_up(*CORNER, 100))
        counts, metres = block_sums(TRUTH, EDGE), 100 * EDGE
        corners = [(x * metres, (len(counts) - y - 1) * metres) for y, x in np.ndindex(6, 6)]
        self.folder = folder
        self.settings = settings_of_units(
            folder,
            [box(x, y, x + metres, y + metres) for x, y in corners],
            counts.ravel(),
            ids=[f"{at:02}" for at in range(36)],
            grid={"crs": CRS, "resolutions": [100]},
            covariates={name: {"kind": "raster", "path": f"{name}.tif"} for name in layers},
        )
        self.prepared = prepare_settings(folder, self.settings, window_cells=16)

    def taught(self, counts, size=100, corner=CORNER, crs=CRS, **keys):
        path = self.folder / f"fine{len(list(self.folder.glob('fine*')))}.tif"
        write_raster(path, counts, north_up(*corner, size), crs)
        return self.configured(training_grid={"path": path.name, **keys})

    def configured(self, **changes):
        return prepare_settings(self.folder, self.settings | changes, window_cells=16)

    def fold(self):
        """The cells of the units that fold 0 hides."""
        folds = self.prepared.get(HideCounts().output(FOLDS, year=2020))
        hidden = (folds.fold[folds.known_counts.training.of_unit] == 0).reshape(6, 6)
        return hidden.repeat(EDGE, 0).repeat(EDGE, 1)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return Town(tmp_path_factory.mktemp("town"))


def grid_of(prepared, method="neural"):
    return read_band(prepared.write(method)[2020][100])


def test_the_slope_is_the_derivative_of_the_deviance():
    random = np.random.default_rng(0)
    group, (density, share) = np.arange(12) // 3, random.uniform(0.5, 2, (2, 12))
    target, weight = np.array([0, 1, 2, 9]), random.random(4)

    def loss(density):
        mean = (density * share).reshape(4, 3).sum(1)
        return weight @ (mean - target * np.log(mean))

    numerical = [(loss(density + step) - loss(density - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    slope = Deviance(group, share, target, weight).gradient(density, 0)
    np.testing.assert_allclose(slope, numerical, rtol=2e-3)


def test_cross_scale_densities_are_means_of_block_means_at_every_offset(town):
    year = town.prepared.years[2020]
    frame = year.partition.grid.frame(4)
    features = Features(["homes"], True).read(year.covariates, frame, np.arange(frame.cells))
    means = [
        uniform_filter(uniform_filter(HOMES, edge)[::-1, ::-1], edge)[::-1, ::-1]
        for edge in (1, 2, 4, 8, 16)
    ]
    expected = [each[16:32, 16:32].ravel() for each in (HOMES, np.mean(means, axis=0))]
    np.testing.assert_allclose(features, expected, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_units_teach_much_and_a_grid_of_the_other_half_more(town, method):
    even = misplaced_in_the_east(grid_of(town.prepared, "areal"))
    from_units = misplaced_in_the_east(grid_of(town.prepared, method))
    from_grid = misplaced_in_the_east(grid_of(town.taught(WEST), method))
    assert from_units < 0.6 * even
    assert from_grid < min(0.7 * from_units, 0.05)


def test_a_coarser_grid_teaches_cells_by_their_sums(town):
    assert misplaced_in_the_east(grid_of(town.taught(block_sums(WEST, 3), 300))) < 0.07


def test_a_grid_in_degrees_teaches_the_same(town):
    size = 0.0005
    left, _, _, top = rasterio.warp.transform_bounds(CRS, 4326, X, Y, X + 4800, Y + 4800)
    counts, _ = rasterio.warp.reproject(
        WEST,
        np.full((100, 150), np.nan),
        src_transform=north_up(*CORNER, 100),
        src_crs=CRS,
        dst_transform=north_up(left, top, size),
        dst_crs="EPSG:4326",
        dst_nodata=np.nan,
    )
    assert misplaced_in_the_east(grid_of(town.taught(counts, size, (left, top), 4326))) < 0.07


def test_a_large_grid_is_sampled_alike_on_any_number_of_threads(town):
    prepared = town.taught(TRUTH)
    settings = prepared.study.neural_staged.model_copy(update={"sample": 1000})
    study = prepared.study.model_copy(update={"neural_staged": settings})
    one, two = (grid_of(prepare(study, prepared.folder, each), "neural_staged") for each in (1, 2))
    assert one.tobytes() == two.tobytes()
    assert misplaced_in_the_east(one) < 0.05


@pytest.mark.parametrize(("method", "edge"), [("neural_staged", 1), ("neural", 3)])
def test_a_fold_learns_nothing_from_the_grid_over_its_hidden_units(town, method, edge):
    """Pixels of three cells straddle the borders of units and windows."""
    hidden = town.fold()

    def counts(truth, fold=0):
        return town.taught(block_sums(truth, edge), 100 * edge).counts(method, fold)

    def differ(one, other):
        return not np.array_equal(one[2020][0]["count"], other[2020][0]["count"])

    true, scrambled = counts(TRUTH), np.where(hidden, TRUTH.T, TRUTH)
    np.testing.assert_equal(true, counts(scrambled))
    assert differ(true, counts(np.where(hidden, TRUTH, TRUTH.T)))
    assert differ(counts(TRUTH, None), counts(scrambled, None))


def test_a_fold_that_hides_the_whole_grid_learns_from_units(town):
    hidden = town.fold()
    taught = town.taught(np.where(hidden, TRUTH, np.nan))
    np.testing.assert_equal(*(each.counts("neural", 0) for each in (taught, town.prepared)))


def test_a_grid_that_leaves_out_its_empty_cells_must_say_so(town):
    whole = TRUTH[:, : CELLS // 2]
    inhabited = np.where(whole > 0, whole, np.nan)
    with pytest.raises(InputError, match="Set `blanks: empty`"):
        town.taught(inhabited).counts("neural")
    np.testing.assert_equal(
        *map(grid_of, [town.taught(inhabited, blanks="empty"), town.taught(whole)])
    )
    assert town.taught(inhabited, blanks="unknown").counts("neural")


@pytest.mark.parametrize(
    ("counts", "corner", "message"),
    [
        (0 * TRUTH, CORNER, "above 0 in 0 cells"),
        (TRUTH - 1, CORNER, "negative count"),
        (TRUTH, (X + 90_000, Y), "misses the study area"),
    ],
)
def test_a_useless_grid_is_refused(town, counts, corner, message):
    with pytest.raises(InputError, match=message):
        town.taught(counts, corner=corner).counts("neural")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("./homes.tif", "is also reference.truth"),
        ({2020: "copy.tif"}, "is also reference.truth"),
        ("units.gpkg", "a raster of counts is needed"),
    ],
)
def test_a_reference_or_a_vector_file_is_no_training_grid(town, path, message):
    shutil.copy(town.folder / "homes.tif", town.folder / "copy.tif")
    reference = {"truth": {"kind": "grid", "path": "homes.tif"}}
    settings = town.settings | {"reference": reference, "training_grid": {"path": path}}
    with pytest.raises(InputError, match=message):
        resolve(load_study(write_config(town.folder, settings)))


def test_the_workflow_trains_on_the_nearest_years_grid_and_notices_a_new_one(town, tmp_path):
    for name, counts in {"west": WEST, "other": WEST.T}.items():
        write_raster(town.folder / f"{name}.tif", counts, north_up(*CORNER, 100))
    changes = {
        "methods": ["neural", "weighted"],
        "weighted": {"by": "homes"},
        "covariates": {"homes": town.settings["covariates"]["homes"]},
        "training_grid": {"path": {2000: "other.tif", 2019: "west.tif"}},
        "validation": {"methods": []},
    }
    config = write_config(town.folder, town.settings | changes)
    assert "2020 uses training_grid of 2019" in censusgrid_run(
        config, tmp_path, "tables", "--cores", "1"
    )
    assert misplaced_in_the_east(read_band(tmp_path / "results/grids/neural/2020/100m.tif")) < 0.05
    fits = pd.read_csv(tmp_path / "results/tables/fits.csv")
    assert fits[["method", "rows"]].to_numpy().tolist() == [["neural", CELLS * CELLS // 2]]

    write_raster(town.folder / "west.tif", 2 * WEST, north_up(*CORNER, 100))
    jobs = planned_jobs(censusgrid_run(config, tmp_path, "--dry-run"))
    assert "fit" in rules_of(jobs)
    assert not [job for job in jobs if "weighted" in job or job.startswith("covariate")]
