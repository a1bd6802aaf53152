import numpy as np
import pytest
import shapely
from builders.geodata import CRS, X, Y, north_up, write_raster
from builders.studies import prepare_settings, settings_of_units
from builders.towns import random_town

from censusgrid.census.polygons import Polygons
from censusgrid.core.grid import Frame
from censusgrid.kriging.variogram import Variogram, variogram_of_rasters
from censusgrid.outputs import wording
from censusgrid.outputs.scales import density_scale
from censusgrid.report.map_data import OUTSIDE, CensusYear, ZoneMap, block_sums, unit_labels
from censusgrid.report.viewer import NO_VALUE, decimal_codes
from censusgrid.steps.publishing import WriteReport


@pytest.mark.parametrize("factor", [1, 3, 50, 2000])
def test_block_sums_keep_every_cell_of_a_ragged_raster(tmp_path, factor):
    values = np.random.default_rng(0).random((1031, 77), np.float32)
    values[100:400, :60] = np.nan
    write_raster(tmp_path / "grid.tif", values, north_up(X, Y, 100))
    sums, counts = block_sums(tmp_path / "grid.tif", factor)

    row, column = np.nonzero(np.isfinite(values))
    expected = np.zeros(sums.shape)
    np.add.at(expected, (row // factor, column // factor), values[row, column])
    np.testing.assert_allclose(sums, np.where(expected > 0, expected, np.nan), rtol=1e-6)
    assert counts.sum() == len(row)


@pytest.mark.parametrize("size", [100, 200, 600])
@pytest.mark.parametrize("crs", [CRS, "EPSG:3857"])
def test_an_even_spread_has_one_density_up_to_the_edge(tmp_path, crs, size):
    """Per km² on the ground, also where the map stretches them."""
    unit = shapely.Point(X + 1010, Y + 990).buffer(730)
    grid = {"crs": crs, "resolutions": [200, 100]}
    settings = settings_of_units(tmp_path, [unit], counts=[1000], grid=grid)
    prepared = prepare_settings(tmp_path, settings, window_cells=10)
    results = prepared.get(WriteReport().needs(prepared.plan))["results"]
    densities = results.maps.densities(2020, size).values
    np.testing.assert_allclose(densities[~np.isnan(densities)], 1e9 / unit.area, rtol=2e-3)
    assert np.isfinite(densities).sum() * size**2 > unit.area


def test_codes_hold_four_digits_and_tell_empty_from_tiny_and_outside():
    values = np.array([np.nan, 0, 1e-30, 0.01234, 0.099996, 1.23456, 999.96, 99_999.9])
    codes, power = decimal_codes(values)
    assert power == -5
    assert codes.tolist() == [NO_VALUE, 0, 1, 1234, 10_000, 19_235, 46_000, 64_000]


@pytest.mark.parametrize("densities", [[0, 0], [7, 7], [1e-9, 3e-7], np.geomspace(1e-12, 1e12)])
def test_any_densities_get_a_few_distinct_classes(densities):
    scale = density_scale("", np.array(densities, float))
    assert 2 <= len(set(scale.labels())) == len(scale.edges) <= 9
    assert len(set(scale.colours)) == len(scale.edges) + 1


def test_units_smaller_than_a_pixel_leave_no_hole():
    x, y = np.indices((40, 40)).reshape(2, -1) * 10
    units = Polygons(shapely.box(x, y, x + 10, y + 10), np.arange(len(x)))
    assert (unit_labels(units, Frame(CRS, 0, 400, 100, 4, 4)) != OUTSIDE).all()


def test_streets_without_a_count_are_the_rest_of_their_district(tmp_path):
    town = random_town(tmp_path, known_share=0.5, mask=None, covariates={})
    year, streets = prepare_settings(tmp_path, town.settings).years[2020], town.streets[2020]
    zones = ZoneMap.of(CensusYear(year.census, "", year.partition, None), np.zeros(1, int))

    known, rest = streets[streets.known], streets[~streets.known].groupby("district").people.sum()
    expected = dict(zip("street " + known.street, known.people, strict=True))
    for district, people in rest.items():
        expected["rest of " * (district in set(known.district)) + f"district {district}"] = people
    assert dict(zip(zones.names, zones.count, strict=True)) == expected


def test_a_variogram_keeps_the_points_that_it_was_fitted_to():
    lags = variogram_of_rasters([np.array([[0.0, 2, 6]])], 100).lags
    assert lags.distance.tolist() == [100, 200]
    assert lags.semivariance.tolist() == [(4 + 16) / 4, 36 / 2]
    curve = Variogram(partial_sill=8, range=300, nugget=2).semivariance(np.array([0, 300, 1e9]))
    np.testing.assert_allclose(curve, [2, 2 + 0.95 * 8, 10], rtol=1e-3)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (1e7, "10,000,000"), (1234.6, "1,235"), (2.5, "2.5"), (1.2345e-5, "0.0000123")],
)
def test_numbers_are_written_out(value, text):
    assert wording.number(value) == text
