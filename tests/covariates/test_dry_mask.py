"""A file of water that has none in the study area."""

import pytest
import shapely
from derived_town import Town

from censusgrid.census.cutting import open_mask
from censusgrid.errors import InputError

SOUTH_WEST = shapely.box(-9000, -9000, -8000, -8000)


def test_lakes_around_the_study_mask_nothing(tmp_path):
    town = Town(tmp_path)
    lakes = town.vector("lakes", [SOUTH_WEST, shapely.box(8000, 8000, 9000, 9000)])
    prepared = town.prepare({}, mask={"path": lakes})
    year = prepared.years[2020]
    _, notes = open_mask(prepared.study.mask, year.partition.grid, year.polygons, [0])
    assert notes == ["found no polygons in the study area"]


def test_lakes_beside_the_study_are_refused(tmp_path):
    town = Town(tmp_path)
    lakes = town.vector("lakes", [SOUTH_WEST, shapely.box(8000, -9000, 9000, -8000)])
    with pytest.raises(InputError, match="misses the study area"):
        town.prepare({}, mask={"path": lakes})
