"""Configs that run on the simulated city."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from builders.geodata import read_band
from builders.runs import REPOSITORY, censusgrid_run

from censusgrid.errors import InputError
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.study import study_of

CONFIG = REPOSITORY / "config" / "examples" / "simulated_25m.yaml"


def test_the_25_m_study_runs_offline(tmp_path):
    changes = ["validation={methods: []}", "variable=residents"]
    output = censusgrid_run(CONFIG, tmp_path, "--cores", "1", "--config", *changes)
    assert "This city is simulated" in output

    census = gpd.read_file(tmp_path / "simulated_city/centre_streets.gpkg")
    grid = read_band(tmp_path / "results/grids/dasymetric_rf/2010/25m.tif")
    assert np.nansum(grid, dtype=float) == pytest.approx(census.population.sum(), rel=1e-6)
    fits, learners, importance, accuracy = (
        pd.read_csv(tmp_path / f"results/tables/{name}.csv")
        for name in ("fits", "learners", "importance", "accuracy")
    )
    assert 0.5 < fits.oob_r2.item() < fits.train_r2.item()
    assert learners[["n", "variable"]].to_numpy().tolist() == [[len(census), "residents"]]
    assert len(importance) == 6
    assert importance.gain.sum() == pytest.approx(100, rel=1e-4)
    assert accuracy.query("protocol == 'reference'").r2.item() > 0.5


@pytest.mark.parametrize("configs", [[], [CONFIG]])
def test_the_simulation_never_claims_a_users_file_as_its_output(tmp_path, configs):
    with pytest.raises(InputError, match=r"mine\.gpkg"):
        study_of(Invocation(configs, {"mask": {"path": str(tmp_path / "mine.gpkg")}}))
