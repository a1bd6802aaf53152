"""The package, installed outside the checkout, runs the demo in an empty folder."""

import sys

import numpy as np
import pandas as pd
import pytest
from builders.geodata import read_band
from builders.runs import copy_checkout, execute


def built_wheel(checkout):
    execute([sys.executable, "-m", "build", "--wheel", "--no-isolation"], checkout)
    return next(checkout.glob("dist/*.whl"))


def git_url(checkout):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        execute(["git", *step], checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package_of", [built_wheel, git_url])
def test_the_installed_command_runs_the_demo(tmp_path, package_of):
    checkout, site, folder = (
        copy_checkout(tmp_path / "copy"),
        tmp_path / "site",
        tmp_path / "{new} 南京",
    )
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", *offline]
    execute([*pip, "--target", site, package_of(checkout)], tmp_path)
    checkout.rename(tmp_path / "gone")
    folder.mkdir()

    where = "from censusgrid.workflow.paths import shipped; print(shipped('workflow'))"
    assert execute([sys.executable, "-c", where], folder, site).startswith(str(site))
    cheap = ["--config", "methods=[areal]", "years=[2020]"]
    execute([site / "bin/censusgrid", "run", "grids", *cheap], folder, site)

    census = pd.read_csv(folder / "simulated_city/district_counts_2020.csv")
    grid = read_band(folder / "results/grids/areal/2020/100m.tif")
    assert np.nansum(grid) == pytest.approx(census.residents.sum(), rel=1e-6)
