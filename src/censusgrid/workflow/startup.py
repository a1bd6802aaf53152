"""From Snakemake's command line to a plan."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from censusgrid.config.fields import order_of
from censusgrid.config.loading import load_study
from censusgrid.config.study import Study
from censusgrid.core.grid import Grid
from censusgrid.errors import InputError, listing
from censusgrid.publish.contents import Contents
from censusgrid.workflow import paths
from censusgrid.workflow.plan import Plan
from censusgrid.workflow.table_years import remembered_years


def make_plan(
    configs: Sequence[str | Path], overrides: Mapping[str, Any], grid_file: Callable[[], str]
) -> Plan:
    """Without a config, the simulated city. Its settings never reach a user's study."""
    files, overrides = [Path(each) for each in configs], dict(overrides)
    if named := overrides.pop(paths.CONFIG_KEY, None):
        files.insert(0, Path(unquote(named, errors="surrogateescape")))
    given = load_study(files, overrides, years_reader=remembered_years) if files else None
    study = given if given and not given.simulated else _simulated_study(files, overrides)
    if not files:
        _check_no_other_study(study)
    grids: dict[int, Grid] = {}

    def grid() -> Grid:
        path = Path(grid_file())
        written = path.stat().st_mtime_ns
        if written not in grids:
            grids[written] = Grid.load(path)
        return grids[written]

    plan = Plan(study, grid, simulated=study is not given)
    # A missing file stops the run now, not after the long steps before its first use.
    plan.raw(study)
    return plan


def _simulated_study(files: Sequence[Path], overrides: Mapping[str, Any]) -> Study:
    """Snakemake deletes what a rule is about to write, so no file may be the user's own."""
    folder = Path(paths.DEMO).absolute()
    study = load_study(files or paths.shipped("config") / "demo.yaml", overrides, folder)
    named = [Path(path) for path in study.files() if not order_of(path)]
    if foreign := [str(path) for path in named if path.parent != folder]:
        raise InputError(
            f"A simulated study reads only the simulated city's files, not {listing(foreign)}. "
            "For files of your own, give a config without `simulated: true`."
        )
    return study


def _check_no_other_study(demo: Study) -> None:
    """After a forgotten config, the simulated city would replace the results of a real study."""
    if not Path(paths.CONTENTS).exists():
        return
    if (name := Contents.load(paths.CONTENTS).name) not in (paths.DEMO, demo.name):
        raise InputError(
            f"{Path.cwd()} holds the results of '{name}'. Name its config with --configfile, "
            "or give the simulated city another --directory."
        )
