"""From Snakemake's command line to a plan."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from censusgrid.config.loading import load_study
from censusgrid.core.grid import Grid
from censusgrid.workflow import paths
from censusgrid.workflow.plan import Plan


def make_plan(
    configs: Sequence[str | Path], overrides: Mapping[str, Any], grid_file: Callable[[], str]
) -> Plan:
    """Without a config, the simulated city. Its settings never reach a user's study."""
    if configs:
        study = load_study([Path(each) for each in configs], overrides)
    else:
        study = load_study(paths.shipped("config") / "demo.yaml", overrides, Path(paths.DEMO))
    grids: dict[int, Grid] = {}

    def grid() -> Grid:
        path = Path(grid_file())
        written = path.stat().st_mtime_ns
        if written not in grids:
            grids[written] = Grid.load(path)
        return grids[written]

    plan = Plan(study, grid, simulated=not configs)
    # A missing file stops the run now, not after the long steps before its first use.
    plan.raw(study)
    return plan
