"""One year's built-up land, from the covariates that `sdg` names."""

from censusgrid.config.sdg import Sdg
from censusgrid.core.arrays import Floats
from censusgrid.core.geotiff import opened
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.covariates.references import names, resolve_one
from censusgrid.covariates.stack import Stack
from censusgrid.errors import InputError

# Footprints overlap, and a cell is seldom as large on the ground as on the map.
_MOST_PER_UNIT = {"share": 1.001, "percent": 100.1, "m2": 2.0}


class BuiltUp:
    def __init__(self, settings: Sdg, stack: Stack, grid: Grid) -> None:
        self.unit, self.stack = settings.unit or "share", stack
        self.layers = [resolve_one(stack, each) for each in settings.built or []]
        most = _MOST_PER_UNIT[self.unit] * (grid.finest**2 if self.unit == "m2" else 1)
        for layer in self.layers:
            if layer.minimum < 0 or layer.maximum > most:
                raise InputError(
                    f"sdg.built: {layer.name} runs from {layer.minimum:g} to {layer.maximum:g} in "
                    f"cells of {grid.finest} m, so it is not built-up land in `unit: {self.unit}`."
                )

    def shares(self, frame: Frame) -> Floats:
        values: Floats = self.stack.read(frame, names(self.layers)).sum(axis=0, dtype=float)
        if self.unit == "m2":
            return values / (1e6 * cell_areas(frame))
        return values / 100 if self.unit == "percent" else values

    def filled_share(self) -> float:
        """Of the cells, those whose value is a stand-in."""
        return max(float(opened(path).tags()["gap_share"]) for path in self.stack.paths)
