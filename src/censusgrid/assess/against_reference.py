"""Score grids on a reference of either kind."""

from collections.abc import Mapping
from pathlib import Path

from censusgrid.assess.against_grid import score_on_grid
from censusgrid.assess.against_units import score_on_units
from censusgrid.assess.score import Score
from censusgrid.census.pieces import Land
from censusgrid.config.assessment import Reference

GridFiles = Mapping[str, Mapping[int, str | Path]]
"""Per method and resolution."""


def score_on_reference(
    name: str, spec: Reference, year: int, land: Land, grids: GridFiles
) -> list[Score]:
    if spec.kind == "grid":
        return score_on_grid(name, spec, year, land, grids)
    return score_on_units(name, spec, year, land.grid, grids)
