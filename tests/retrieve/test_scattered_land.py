"""A download for a country with distant islands has them all, and not the sea between."""

import numpy as np
import open_services
import pytest
import rasterio
from builders.geodata import north_up, write_raster

from censusgrid.config.catalogue import GeofabrikRoute
from censusgrid.download.area import Area
from censusgrid.download.cache import Cache
from censusgrid.download.cropping import _crop
from censusgrid.download.extracts import geofabrik_remotes


def test_only_the_land_of_a_global_raster_is_read(tmp_path):
    area = Area([(2, 46, 3, 47), (3, 46, 4, 47), (-62, 16, -61, 17)], np.empty((0, 2)))
    assert area.hulls() == [(-62, 16, -61, 17), (2, 46, 4, 47)]
    values = np.random.default_rng(0).integers(1, 9, (180, 360), "u1")
    world = write_raster(tmp_path / "a.tif", values, north_up(-180, 90, 1), "EPSG:4326", 0)
    with rasterio.open(world) as raster:
        _crop(raster, area, tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as window:
        found = np.ravel(list(window.sample([(3.5, 46.5), (-61.5, 16.5), (-30, 30)])))
    assert found.tolist() == [values[43, 183], values[73, 118], 0]


@pytest.mark.parametrize(("longitude", "extract"), [(1.01, "county"), (1.5, "shire")])
def test_an_extract_may_miss_a_sliver_of_the_study_but_no_island(server, longitude, extract):
    open_services.install(server)
    route = GeofabrikRoute(by="geofabrik", url=f"{server.root}/geofabrik/index-v1.json")
    area = Area([], np.array([(0.5, 52.5)] * 999 + [(longitude, 52.5)]))
    [remote], _ = geofabrik_remotes(route, None, None, area, Cache.from_environment())
    assert remote.name == f"{extract}-latest.osm.pbf"
