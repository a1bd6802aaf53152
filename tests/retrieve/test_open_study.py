"""`covariates: open` against stand-ins for the real services."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import open_services
import pyproj
import pytest
import rasterio
from loopback import Reply, as_json
from open_services import DEM, LIGHTS, PBF, SEARCH, write_town

from censusgrid.commands.check import check
from censusgrid.config.loading import load_study
from censusgrid.errors import InputError
from censusgrid.pipeline import prepare

DATASET, REGIONS = "/dataverse/datasets/:persistentId/", "/geofabrik/index-v1.json"
TOKENS = "/planetary_computer/sas/v1/token/127/modis-061-cogs"
UNRANGED = {"/glad/GLCLU2000-2020/v2/2020/60N_000E.tif"}
CELL_KM2 = 0.04
WEST, EAST = (-0.02, 52.5), (0.02, 52.51)


@pytest.fixture
def services(server):
    open_services.install(server)
    return server


def run(config, *flags):
    command = [sys.executable, "-c", "from censusgrid.cli import main; main()", "run"]
    command += ["-c", config, "-d", config.parent / "run", "--cores", "2", *flags]
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def layers(folder):
    """Each layer's values, and a function that gives the cell of a place."""
    found = {}
    for path in folder.glob("results/covariates/*/*.tif"):
        with rasterio.open(path) as raster:
            found |= dict(zip(raster.descriptions, raster.read(), strict=True))
            project, transform = pyproj.Proj(raster.crs), raster.transform
    return found, lambda place: rasterio.transform.rowcol(transform, *project(*place))


def leftovers(*folders):
    return [path for folder in folders for path in folder.rglob("*draft*")]


def test_an_open_study_runs_through_every_fault(services, tmp_path, cache):
    config, people = write_town(
        tmp_path,
        services,
        covariates="open",
        methods=["blend"],
        mask={"source": "osm_water"},
        reference={"ghsl": {"source": "ghs_pop"}},
    )
    services.faults[SEARCH] += [Reply(429, headers={"Retry-After": "1"}), None, Reply(504)]
    services.faults[LIGHTS].append("drop")
    services.faults[DEM] += [None, "drop"]
    assert run(config, "-n").returncode == 0
    assert not services.requests

    done, folder = run(config), tmp_path / "run"
    assert done.returncode == 0, done.stdout
    assert not any(services.faults.values())

    found, cell = layers(folder)
    expected = {"ndvi": 0.6, "evi": 0.3, "lst": 26.85, "lights": 12, "railways": 0}
    expected |= {"nirv": 0.6 * 0.4, "cnli": 1}
    for name, value in expected.items():
        assert np.nanmin(found[name]) == pytest.approx(value, abs=2e-3), name
        assert np.nanmax(found[name]) == pytest.approx(value, abs=2e-3), name
    # Four pixels of 100 m make a cell.
    assert found["built_surface"][cell(WEST)] == pytest.approx(8000, rel=0.01)
    assert found["built_volume"][cell(EAST)] == pytest.approx(36000, rel=0.01)
    assert [found["terrain.elevation"][cell(place)] for place in (WEST, EAST)] == [40, 0]
    assert [found["cover.built"][cell(place)] for place in (WEST, EAST)] == [1, 0]
    assert found["cover.crop"][cell(EAST)] == 1
    totals = {name: np.nansum(values) * CELL_KM2 for name, values in found.items()}
    road = pyproj.Geod(ellps="WGS84").line_length([-0.02, -0.02], [52.49, 52.51]) / 1000
    assert totals["roads.residential"] == pytest.approx(road, rel=1e-3)
    counted = [totals[name] for name in ("pois.shops", "pois.education", "stops", "roads.motorway")]
    assert counted == pytest.approx([2, 1, 1, 0])
    house = abs(
        pyproj.Geod(ellps="WGS84").polygon_area_perimeter(
            [0, 0.001, 0.001, 0], [52.5, 52.5, 52.501, 52.501]
        )[0]
    )
    built = [np.nansum(found[f"buildings.{name}"]) for name in ("count", "area")]
    assert built == pytest.approx([1, house], rel=1e-3)
    grid = folder / "results/grids/blend/2020/200m.tif"
    with rasterio.open(grid) as raster:
        assert np.nansum(raster.read(1)) == pytest.approx(people)
        assert raster.read(1)[cell((-0.03, 52.49))] == 0
    assert "ghsl" in (folder / "results/tables/accuracy.csv").read_text()

    assert sum(each.sent for each in services.asked(DEM)) < len(services.routes[DEM]) / 2
    assert [each.status for each in services.asked(LIGHTS)] == [200, 206]
    assert len(services.asked(PBF)) == 1
    with (folder / "results/tables/downloads.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    (osm,) = (row for row in rows if row["source"] == "osm-2020" and row["url"])
    assert (osm["url"], osm["licence"][:4], len(osm["sha256"])) == (services.root + PBF, "ODbL", 64)
    for table in ("downloads", "notes"):
        notes = (folder / f"results/tables/{table}.csv").read_text()
        assert "N52_00_E000_00_DEM.tif" in notes
        assert "4 of the year's 23 periods" in notes
        assert "no snapshot county-200101.osm.pbf" in notes
    assert "N52_00_E000_00_DEM.tif" in (folder / "results/summary.txt").read_text()
    files = [path for root in (folder, cache) for path in root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"SECRET" in path.read_bytes()]
    assert "SECRET" not in done.stdout
    assert not leftovers(folder, cache)

    # Neither this study nor another of the same place downloads anything again.
    services.requests.clear()
    assert "up to date" in run(config).stdout
    prepare(load_study(config), tmp_path / "other")
    assert {request.path for request in services.requests if request.status == 200} <= UNRANGED
    assert not services.asked(SEARCH)
    np.testing.assert_array_equal(layers(tmp_path / "other")[0]["lights"], found["lights"])


def test_a_wrong_checksum_stops_the_workflow_and_leaves_nothing(server, tmp_path, cache):
    url = server.serve("/private/lights.tif", b"not what was pinned") + "?key=SECRET"
    lights = {"kind": "raster", "url": url, "sha256": "ab" * 32}
    config, _ = write_town(tmp_path, server, covariates={"lights": lights})
    done = run(config, "downloads")
    assert done.returncode
    assert "/private/lights.tif has the checksum" in done.stdout
    assert "correct `url` or `sha256`" in done.stdout
    assert "Traceback" not in done.stdout
    assert "SECRET" not in done.stdout
    folder = tmp_path / "run"
    assert not [*folder.glob("work/fetched/*lights*"), *cache.rglob("lights*"), *leftovers(cache)]
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize(
    ("source", "path", "answer", "reason"),
    [
        ("npp_viirs_like", LIGHTS, b"damaged", "has the checksum"),
        ("copernicus_dem_90", DEM, Reply(404), "Units lie in this tile"),
        ("copernicus_dem_90", DEM, b"no raster", "no readable GeoTIFF"),
        ("copernicus_dem_90", DEM, Reply(200), "an empty answer"),
        ("landscan", "/figshare/files/52669904", b"Too many requests", "no whole raster"),
        ("npp_viirs_like", DATASET, as_json({"status": "ERROR"}), "no usable listing"),
        ("osm_roads", REGIONS, as_json({"features": []}), "no usable listing"),
        ("osm_roads", PBF, b"Too many requests", "no readable file"),
        ("modis_ndvi", SEARCH, as_json({"code": "Busy"}), "a message in JSON"),
        ("modis_ndvi", TOKENS, as_json({"code": "Busy"}), "gave no token"),
        ("modis_ndvi", SEARCH, Reply(503), "answered 503"),
        ("modis_ndvi", SEARCH, as_json({"features": []}), "nothing in modis-13A1-061"),
        ("osm_roads", PBF, Reply(404), "europe-200101.osm.pbf answered 404"),
    ],
)
def test_a_failure_names_the_source_and_does_not_outlast_its_cause(
    services, tmp_path, cache, source, path, answer, reason
):
    study = load_study(write_town(tmp_path, services, covariates={"it": {"source": source}})[0])
    product = "osm" if source == "osm_roads" else source
    services.routes[path], working = answer, services.routes[path]
    with pytest.raises(InputError, match=reason) as failure:
        prepare(study, tmp_path)
    assert f"source {product}" in str(failure.value)
    assert f"catalogue.products.{product}.route" in str(failure.value)
    assert not [*tmp_path.glob(f"work/fetched/{product}*"), *leftovers(tmp_path)]
    services.routes[path] = working
    prepare(study, tmp_path)


def test_an_outage_within_a_window_is_not_taken_for_data(services, tmp_path, cache):
    covariates = {"it": {"source": "copernicus_dem_90"}}
    study = load_study(write_town(tmp_path, services, covariates=covariates)[0])
    services.faults[DEM] += [None, *[Reply(500)] * 7]
    with pytest.raises(InputError, match="answered 500"):
        prepare(study, tmp_path)
    assert not list(cache.rglob("*.tif"))


def test_a_copy_of_the_cache_serves_as_a_mirror(services, tmp_path, cache, monkeypatch):
    covariates = {"a": {"source": "modis_lst_day"}, "b": {"source": "copernicus_dem_90"}}
    study = load_study(write_town(tmp_path, services, covariates=covariates)[0])
    prepare(study, tmp_path / "connected")
    monkeypatch.setenv("CENSUSGRID_MIRROR", str(shutil.move(cache, tmp_path / "mirror")))
    services.requests.clear()
    prepare(study, tmp_path / "cluster")
    assert not services.requests
    assert not cache.exists()


def test_the_named_raster_of_a_zip_is_read(services, tmp_path):
    config, _ = write_town(
        tmp_path, services, covariates={"it": {"source": "landscan", "kind": "raster"}}
    )
    prepare(load_study(config), tmp_path)
    assert np.nanmax(layers(tmp_path)[0]["it"]) == pytest.approx(70)


def checked(config, **flags):
    lines = []
    return check(load_study(config), say=lines.append, **flags), "\n".join(lines)


def test_check_asks_the_servers_only_when_told_to(services, tmp_path):
    config, _ = write_town(tmp_path, services, covariates="open")
    problems, text = checked(config, online=False)
    assert (problems, services.requests) == (0, [])
    assert "census: not read" in text
    assert "modis_ndvi-2020: to download" in text

    problems, text = checked(config, online=True)
    assert problems == 0, text
    assert "32 of ward" in text
    assert "modis_ndvi-2020: to download, 16 of 16 files" in text
    assert f"{PBF} answers" in text
    assert sum(each.sent for each in services.asked(LIGHTS) + services.asked(DEM)) == 2

    problems, text = checked(config, online=True, whole_catalogue=True)
    assert "PROBLEM in worldcover-2020" in text
    assert "PROBLEM in ghs_pop" not in text


def test_check_reports_every_mistake_at_once(server, tmp_path):
    (tmp_path / "bad.tif").write_text("text")
    covariates = {
        "absent": {"kind": "raster", "path": "absent.tif"},
        "bad": {"kind": "raster", "path": "bad.tif"},
        "wards": {"kind": "classes", "url": f"{server.root}/office/units.geojson", "field": "use"},
        "lights": {"kind": "raster", "url": f"{server.root}/office/units.geojson"},
        "roads": {"kind": "density", "path": "bad.tif"},
    }
    problems, text = checked(write_town(tmp_path, server, covariates=covariates)[0], online=True)
    assert problems == 5
    assert "units.geojson as a raster" in text
    assert "bad.tif as a vector file: it is damaged, or a raster" in text
    assert "_shape" not in text
    assert "absent.tif does not exist" in text
    assert "bad.tif as a raster" in text
    assert "has no column 'use'" in text
