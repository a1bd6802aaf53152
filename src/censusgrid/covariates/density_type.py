"""`kind: density_type`."""

from censusgrid.census.pieces import Land
from censusgrid.census.zones import Knowledge
from censusgrid.config.derived import DensityTypeCovariate
from censusgrid.core.arrays import Floats, ratio
from censusgrid.core.grid import Grid
from censusgrid.covariates.layers import Renderer


def renderer(spec: DensityTypeCovariate, grid: Grid, land: Land, knowledge: Knowledge) -> Renderer:
    """Units whose own count is hidden or unknown take the type of the zone that holds them."""
    zones = knowledge.training
    is_dense = (zones.count > spec.threshold * zones.sums(land.unit_area))[zones.of_unit]

    def render(window: int) -> Floats:
        pieces = land.pieces(window)
        dense = pieces.per_cell(pieces.area * is_dense[pieces.unit])
        share = ratio(dense, pieces.per_cell(pieces.area), otherwise=float("nan"))
        return share.reshape(1, *pieces.frame.shape)

    return Renderer([""], "share", 0, render)
