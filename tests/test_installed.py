"""The package, installed outside the checkout, runs the demo in an empty folder."""

import re
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from builders.geodata import read_band
from builders.runs import copy_checkout, execute
from rio_cogeo.cogeo import cog_validate

# Pictures and cells, in which any word may turn up by chance.
_ENCODED = r"[A-Za-z0-9+/]{60,}"


def built_wheel(checkout):
    execute([sys.executable, "-m", "build", "--wheel", "--no-isolation"], checkout)
    return next(checkout.glob("dist/*.whl"))


def git_url(checkout):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        execute(["git", *step], checkout)
    return f"git+{checkout.as_uri()}"


def install(root, package_of):
    """Returns a function that runs the installed command in an empty folder, and that folder."""
    checkout, site, folder = copy_checkout(root / "copy"), root / "site", root / "{new} 南京"
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", *offline]
    execute([*pip, "--target", site, package_of(checkout)], root)
    checkout.rename(root / "gone")
    folder.mkdir()
    where = "from censusgrid.layout import shipped; print(shipped('workflow'))"
    assert execute([sys.executable, "-c", where], folder, site).startswith(str(site))
    return lambda *words: execute([site / "bin/censusgrid", "run", *words], folder, site), folder


def bundled(folder):
    with ZipFile(folder / "results/bundle/simulated_city.zip") as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def test_the_command_installed_from_git_maps_the_demo(tmp_path):
    run, folder = install(tmp_path, git_url)
    run("grids", "--config", "methods=[areal]", "years=[2020]", "sdg=False")
    census = pd.read_csv(folder / "simulated_city/district_counts_2020.csv")
    grid = read_band(folder / "results/grids/areal/2020/100m.tif")
    assert np.nansum(grid) == pytest.approx(census.residents.sum(), rel=1e-6)


def test_the_wheel_bundles_every_kind_of_result_and_none_that_left_the_config(tmp_path):
    run, folder = install(tmp_path, built_wheel)
    cheap = ["--config", "grid={resolutions: [1000, 500]}", "validation={methods: [areal]}"]
    run(*cheap, "methods=[areal, ols]")
    files = bundled(folder)
    assert set(files) >= {
        *("README.md", "SHA256SUMS", "config.yaml", "versions.txt", "stac/catalog.json"),
        *("report.html", "figures/map-2020.pdf", "outlines/2020.parquet"),
        *("grids/areal/2015/500m.tif", "grids/ols/2010/500m.qml", "coefficients/ols/2020.tif"),
        *("exports/2020/whole_500m.tif", "exports/2020/cells_500m.csv"),
        "sdg/cells.tif",
        *(f"tables/{name}.csv" for name in ("inputs", "groups", "comparison", "sdg", "moran")),
    }
    assert not [name for name in files if name.startswith("compare/")]
    assert not [name for name, content in files.items() if str(tmp_path).encode() in content]
    rasters = [folder / "results" / name for name in files if name.endswith(".tif")]
    assert not [path for path in rasters if not cog_validate(path, quiet=True)[0]]

    run(*cheap, "methods=[areal]", "years=[2010, 2020]")
    assert (folder / "results/grids/ols/2015/500m.tif").exists()
    later = bundled(folder)
    gone = re.compile(r"\b(ols|2015)\b")
    assert not list(filter(gone.search, later))
    for name in ("report.html", "README.md", "tables/accuracy.csv", "stac/catalog.json"):
        before, after = (re.sub(_ENCODED, "", each[name].decode()) for each in (files, later))
        assert gone.search(before), name
        assert not gone.search(after), name
