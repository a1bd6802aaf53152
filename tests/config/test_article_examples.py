"""The articles' set-ups, built on made-up files of the names that they await."""

import numpy as np
import pytest
import shapely
from derived_town import CRS, SHAPE, Town, read_all

from censusgrid.config.loading import load_study, read_settings
from censusgrid.pipeline import prepare
from censusgrid.workflow.paths import shipped


def made_up(town, value):
    """The settings with a small file in place of each path."""
    if isinstance(value, list):
        return [made_up(town, each) for each in value]
    if not isinstance(value, dict):
        return value
    if "path" not in value:
        return {name: made_up(town, each) for name, each in value.items()}
    name = f"file{town.random.integers(1e9)}"
    if ".gpkg" in str(value["path"]):
        points = shapely.points(town.random.uniform(0, 3000, (40, 2)))
        path = town.vector(name, points, category=["residence", "dining", "health", "park"] * 10)
    elif "classes" in value:
        path = town.raster(name, town.random.choice([10, 20, 30, 50, 60, 80, 90], SHAPE))
    else:
        size = (3, *SHAPE) if "band" in value else SHAPE
        path = town.raster(name, town.random.integers(8000, 20000, size))
    rest = {name: made_up(town, each) for name, each in value.items() if name != "path"}
    return rest | {"path": path}


@pytest.mark.parametrize(("name", "predictors"), [("nanjing", 23), ("beijing_25m", 6)])
def test_an_example_gives_the_predictors_of_its_article(tmp_path, name, predictors):
    path, town = shipped("config") / "examples" / f"{name}.yaml", Town(tmp_path)
    example = load_study(path)
    grid = {"crs": CRS, "resolutions": example.grid.resolutions}
    study = town.study(made_up(town, read_settings(path)["covariates"]), grid=grid)
    prepared = prepare(study, tmp_path)
    year = prepared.years[2020]
    layers = read_all(prepared.predictors(2020, year.census.knowledge()), year.land.grid)
    assert len(layers) == predictors
    assert np.isfinite(list(layers.values())).all()
