"""The bundle of a real run: what it holds, what it must not, and that it can be made again."""

import hashlib
import json
import shutil
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyproj
import pystac
import pytest
from builders.geodata import CRS, X, Y, read_band
from builders.runs import censusgrid_run, write_config
from builders.towns import random_town
from loopback import Server
from rio_cogeo.cogeo import cog_validate

NAME = "../<script>南京 {2020}"
SECRET = "s3cr3t"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def server(root):
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CENSUSGRID_CACHE", str(root / "cache"))
        yield server


@pytest.fixture(scope="module")
def town(root, server):
    """With an input beside the config, one at an absolute path and one behind a token."""
    town = random_town(
        root / "raw",
        name=NAME,
        methods=["mlr"],
        grid={"crs": CRS, "resolutions": [100]},
        validation={"methods": []},
        publication={"authors": "A <b>", "licence": "CC-BY-4.0"},
    )
    (root / "home of ada").mkdir()
    lights = shutil.move(town.folder / "lights.tif", root / "home of ada")
    with (town.folder / "districts_2020.csv").open("a") as table:
        # The note on this row names its file.
        table.write(f"Total,{town.streets[2020].people.sum()}\n")
    url = server.serve("/noise.tif", (town.folder / "noise.tif").read_bytes())
    url = url.replace("//", f"//ada:{SECRET}@") + f"?key={SECRET}"
    town.settings["covariates"] = {
        "lights": {"kind": "raster", "path": str(lights), "licence": "=CC0"},
        "noise": {"kind": "raster", "url": url, "licence": "@ODbL"},
    }
    return town


@pytest.fixture(scope="module")
def archive(root, town):
    results = root / "run/results"
    for stale in ("grids/rf/1990/100m.tif", "grids/mlr/1990/100m.tif", "tables/mine.csv"):
        (results / stale).parent.mkdir(parents=True)
        (results / stale).write_text("from an earlier config")
    censusgrid_run(write_config(town.folder, town.settings), root / "run")
    [path] = results.glob("bundle/*")
    return path


@pytest.fixture(scope="module")
def bundle(root, archive):
    shutil.unpack_archive(archive, root / "unpacked")
    return root / "unpacked"


def members(archive):
    with ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_the_name_stays_a_file_name_and_text(archive, bundle):
    assert archive.name == "script_南京_2020.zip"
    assert (bundle / "README.md").read_text().startswith(r"# ../\<script>南京 {2020}")


def test_the_checksums_cover_every_other_member(archive):
    files = members(archive)
    listed = [line.split("  ") for line in files.pop("SHA256SUMS").decode().splitlines()]
    assert listed == [[sha256(content), name] for name, content in files.items()]


def test_it_holds_no_input_stale_result_local_path_or_secret(root, town, archive):
    files = members(archive)
    assert not [name for name in files if "1990" in name or "mine" in name]
    assert b"Left out districts_2020.csv, row 6 as a total" in files["tables/notes.csv"]
    inputs = {path.read_bytes() for path in town.folder.iterdir()}
    assert not inputs & set(files.values())
    for private in (root.name, "home of ada", SECRET):
        assert not [name for name, content in files.items() if private.encode() in content]


def test_every_input_has_its_checksum_and_terms(root, town, server, bundle):
    table = pd.read_csv(bundle / "tables/inputs.csv", keep_default_na=False).set_index("file")
    beside = ["streets_2020.gpkg", "districts_2020.csv", "streets_2020.csv", "water.gpkg"]
    files = {name: town.folder / name for name in [*beside, "noise.tif"]}
    files["inputs/1/lights.tif"] = root / "home of ada/lights.tif"
    assert table.sha256.to_dict() == {name: sha256(f.read_bytes()) for name, f in files.items()}
    assert table.licence[table.licence != ""].tolist() == ["'=CC0", "'@ODbL"]
    assert pd.read_csv(root / "run/results/tables/downloads.csv").licence.tolist() == ["'@ODbL"]
    assert table.url["noise.tif"] == f"{server.root}/noise.tif"
    assert table.input["streets_2020.csv"] == "census.levels.street.counts"


def test_its_config_and_the_inputs_give_the_same_bytes(root, town, archive, bundle):
    again = shutil.copytree(town.folder, root / "elsewhere")
    shutil.copytree(root / "home of ada", again / "inputs/1")
    shutil.copy(bundle / "config.yaml", again)
    censusgrid_run(again / "config.yaml", again, "bundle", "--cores", "1")
    remade = again / "results/bundle" / archive.name
    assert members(remade) == members(archive)
    assert remade.read_bytes() == archive.read_bytes()


def test_the_catalogue_is_valid_stac_and_leads_to_valid_cogs(bundle):
    catalogue = pystac.Catalog.from_file(bundle / "stac/catalog.json")
    assert catalogue.validate_all() == 1
    for document in bundle.glob("stac/**/*.json"):
        pystac.validation.validate_dict(json.loads(document.read_bytes()))
    [item] = catalogue.get_items(recursive=True)
    assert item.get_collection().license == "CC-BY-4.0"
    assert item.common_metadata.start_datetime.year == 2020
    east, north = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(X + 99, Y + 99)
    assert item.bbox[0] < east < item.bbox[2] < east + 0.1
    assert item.bbox[1] < north < item.bbox[3] < north + 0.1
    assert cog_validate(item.assets["100m"].get_absolute_href(), strict=True) == (True, [], [])


def test_a_style_spreads_its_grid_over_several_colours(bundle):
    grid = read_band(bundle / "grids/mlr/2020/100m.tif")
    items = list(ElementTree.parse(bundle / "grids/mlr/2020/100m.qml").iter("item"))
    limits = [float(item.get("value")) for item in items]
    assert limits == sorted(limits)
    assert (limits[0], limits[-1]) == (0, np.inf)
    assert limits[-2] <= np.nanmax(grid)
    assert len(set(np.searchsorted(limits, grid[grid > 0]))) >= 4


def test_the_versions_are_those_of_the_product_alone(bundle):
    lines = (bundle / "versions.txt").read_text().splitlines()
    assert f"numpy=={np.__version__}" in lines
    assert not [line for line in lines if line.startswith("pytest")]
