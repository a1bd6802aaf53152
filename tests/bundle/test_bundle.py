"""The bundle of a real run: what it holds, what it must not, and that it can be made again."""

import hashlib
import html
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyproj
import pystac
import pystac.validation
import pytest
import rasterio
from builders.geodata import CRS, X, Y, read_band
from builders.runs import censusgrid_run, write_config
from builders.towns import random_town
from loopback import Server
from rio_cogeo.cogeo import cog_validate

from censusgrid.bundle.archive import members_of
from censusgrid.config.loading import load_study
from censusgrid.config.portable import Portable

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
        compare={"theirs": {"path": "theirs.tif"}},
        publication={"authors": "A <b>", "licence": "CC-BY-4.0"},
    )
    shutil.copy(town.folder / "lights.tif", town.folder / "theirs.tif")
    (root / "home of ada").mkdir()
    lights = shutil.move(town.folder / "lights.tif", root / "home of ada")
    with (town.folder / "districts_2020.csv").open("a") as table:
        table.write(f"Total,{town.streets[2020].people.sum()}\n")
    url = server.serve(f"/{SECRET}/{SECRET}.tif", (town.folder / "noise.tif").read_bytes())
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


def test_it_holds_no_input_stale_result_local_path_or_secret(root, town, server, archive):
    files = members(archive)
    assert not [name for name in files if "1990" in name or "mine" in name]
    assert b"districts_2020.csv, row 6" in files["tables/notes.csv"]
    inputs = {path.read_bytes() for path in town.folder.iterdir()}
    assert not inputs & set(files.values())
    for private in (root.name, "home of ada", SECRET, server.root.removeprefix("http://")):
        assert not [name for name, content in files.items() if private.encode() in content]


def of_other_data(files):
    """The files, and the report's pictures, from which an input's values can be read."""
    names = [name for name in files if re.match("compare/|figures/(difference|covariates)", name)]
    page = files["report.html"]
    return names, re.findall(
        'alt="(Difference|Covariates)', page if isinstance(page, str) else page.decode()
    )


def test_the_maps_of_inputs_stay_out_but_the_scores_go_in(root, archive):
    files = members(archive)
    assert of_other_data(files) == ([], [])
    assert b"difference-" not in files["figures/captions.txt"]
    assert b"leaves out a picture of compare.theirs" in files["report.html"]
    assert {"tables/agreement.csv", "figures/map-2020.pdf"} < set(files)
    assert 'alt="Difference' in (root / "run/results/report.html").read_text()


def members_with(root, town, **changes):
    """Of all that the run wrote, under other settings."""
    portable = Portable(load_study(write_config(town.folder, town.settings), changes))
    results = root / "run/results"
    files = filter(Path.is_file, results.rglob("*"))
    return members_of(results, files, portable.settings(), False, portable.private_words())


@pytest.mark.parametrize(
    ("share", "n_files", "pictures"),
    [
        (["compare.theirs"], 5, ["Difference"] * 2),
        (["covariates.lights"], 0, []),
        (["covariates.lights", "covariates.noise"], 2, ["Covariates"]),
    ],
)
def test_a_map_goes_in_once_all_that_it_shows_is_shared(
    root, town, archive, share, n_files, pictures
):
    files = members_with(root, town, publication={"share": share})
    names, shown = of_other_data(files)
    assert (len(names), shown) == (n_files, pictures)
    assert not [name for name in files if re.match("covariates/|tables/downloads", name)]


def test_a_note_does_not_name_the_file_of_a_private_url(root, town, archive):
    """As if a name that the notes hold were that file's name."""
    mask = {"path": None, "url": "https://example.org/districts_2020.csv"}
    files = members_with(root, town, mask=mask)
    for name in ("tables/notes.csv", "summary.txt", "report.html"):
        assert "withheld-001.csv, row 6" in html.unescape(files[name])
        assert "districts_2020.csv, row" not in html.unescape(files[name])


def test_every_input_has_its_checksum_and_terms(root, town, bundle):
    table = pd.read_csv(bundle / "tables/inputs.csv", keep_default_na=False).set_index("file")
    beside = ["streets_2020.gpkg", "districts_2020.csv", "streets_2020.csv", "water.gpkg"]
    files = {name: town.folder / name for name in [*beside, "theirs.tif"]}
    files["withheld-001.tif"] = town.folder / "noise.tif"
    files["inputs/1/lights.tif"] = root / "home of ada/lights.tif"
    assert table.sha256.to_dict() == {name: sha256(f.read_bytes()) for name, f in files.items()}
    assert table.licence[table.licence != ""].tolist() == ["'=CC0", "'@ODbL"]
    assert pd.read_csv(root / "run/results/tables/downloads.csv").licence.tolist() == ["'@ODbL"]
    assert table.url["withheld-001.tif"] == "https://withheld.invalid/withheld-001.tif"
    noise = load_study(bundle / "config.yaml").covariates["noise"]
    assert noise.sha256 == [table.sha256["withheld-001.tif"]]
    assert table.input["streets_2020.csv"] == "census.levels.street.counts"


def test_its_config_and_the_inputs_give_the_same_bytes(root, town, archive, bundle, monkeypatch):
    monkeypatch.setenv("CENSUSGRID_CACHE", str(root / "another cache"))
    monkeypatch.setenv("CENSUSGRID_MIRROR", str(town.folder))
    again = shutil.copytree(town.folder, root / "elsewhere")
    shutil.copytree(root / "home of ada", again / "inputs/1")
    shutil.copy(bundle / "config.yaml", again)
    censusgrid_run(again / "config.yaml", again, "bundle", "--cores", "1")
    remade = again / "results/bundle" / archive.name
    assert members(remade) == members(archive)
    assert remade.read_bytes() == archive.read_bytes()


def test_the_catalogue_is_valid_stac_and_leads_to_valid_cogs(bundle):
    catalogue = pystac.Catalog.from_file(bundle / "stac/catalog.json")
    for document in bundle.glob("stac/**/*.json"):
        # pystac ships the schemas of the core, but would download those of extensions.
        pystac.validation.validate_dict(json.loads(document.read_bytes()), extensions=[])
    [item] = catalogue.get_items(recursive=True)
    assert item.get_collection().license == "CC-BY-4.0"
    assert item.common_metadata.start_datetime.year == 2020
    east, north = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform(X + 99, Y + 99)
    assert item.bbox[0] < east < item.bbox[2] < east + 0.1
    assert item.bbox[1] < north < item.bbox[3] < north + 0.1
    asset = item.assets["100m"]
    assert cog_validate(asset.get_absolute_href(), strict=True) == (True, [], [])
    with rasterio.open(asset.get_absolute_href()) as grid:
        assert (asset.ext.proj.code, asset.ext.proj.shape) == (CRS, list(grid.shape))
        assert rasterio.Affine(*asset.ext.proj.transform) == grid.transform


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
