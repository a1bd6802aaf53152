"""Another product's counts on the study's pieces, as published or rescaled to known totals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from censusgrid.census.pieces import Land
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Arrays, Bools, Floats, block_sum
from censusgrid.core.store import Windowed, gather
from censusgrid.correct.rescale import share_out

# The shares of habitable land on which a product may be unknown, since no two shores agree.
_ZONE_GAP = 0.05
_CELL_GAP = 0.02


@dataclass(frozen=True)
class Product:
    land: Land
    store: Windowed
    """From `regrid_product`."""

    @property
    def pixel_metres(self) -> float:
        return float(self.store[self.land.grid.windows[0]]["pixel_metres"][0])

    @property
    def sizes(self) -> list[int]:
        """The study's resolutions that are no finer than the product."""
        return [size for size in self.land.grid.resolutions if size > 0.9 * self.pixel_metres]

    @cached_property
    def _unit_sums(self) -> Floats:
        return gather(self.store.values(), "units", len(self.land.unit_area))

    @property
    def unit_count(self) -> Floats:
        return self._unit_sums[:, 0]

    @property
    def unit_unknown(self) -> Floats:
        """Habitable square kilometres of which the product says nothing."""
        return self._unit_sums[:, 1]

    @property
    def unit_with_data(self) -> Floats:
        """Square kilometres."""
        return self._unit_sums[:, 2]

    def reaches(self, zones: Zones) -> Bools:
        return zones.sums(self.unit_with_data) > 0

    def covers(self, zones: Zones) -> Bools:
        allowed = _ZONE_GAP * zones.sums(self.land.unit_habitable)
        return self.reaches(zones) & (zones.sums(self.unit_unknown) <= allowed)

    def as_published(self, zones: Zones) -> "Counts":
        """A zone without any data lies beyond the product, even if its gaps are empty land."""
        known = self.reaches(zones)[zones.of_unit]
        return Counts(self, known, lambda window: self.store[window]["count"])

    def rescaled(self, zones: Zones) -> "Counts":
        """A zone that the product leaves empty, or does not cover, is spread by area."""
        land, known = self.land, self.covers(zones)[zones.of_unit]
        per_unit = [self.unit_count * known, land.unit_habitable, land.unit_area]
        sums = [zones.sums(each) for each in per_unit]

        def of_window(window: int) -> Floats:
            pieces = land.pieces(window)
            weights = self.store[window]["count"] * known[pieces.unit]
            bases = [weights, pieces.habitable, pieces.area]
            return share_out(zones.count, zones.of_unit[pieces.unit], bases, sums)

        return Counts(self, known, of_window)


@dataclass(frozen=True, eq=False)
class Counts(Mapping[int, Arrays]):
    """Like a method's counts per piece, but worked out on demand."""

    product: Product
    unit_is_known: Bools
    of_window: Callable[[int], Floats]

    def __iter__(self) -> Iterator[int]:
        return iter(self.product.store)

    def __len__(self) -> int:
        return len(self.product.store)

    def __getitem__(self, window: int) -> Arrays:
        return {"count": self.of_window(window)}

    def cells(self, window: int) -> dict[int, Floats]:
        """Per resolution; NaN outside the study area, and where the product is unknown."""
        pieces, grid = self.product.land.pieces(window), self.product.land.grid
        unknown = self.product.store[window]["unknown"]
        unknown = np.where(self.unit_is_known[pieces.unit], unknown, pieces.area)
        columns = [self.of_window(window), unknown, pieces.habitable, pieces.area]
        sums = np.reshape([pieces.per_cell(each) for each in columns], (-1, *pieces.frame.shape))
        cells, finer = {}, grid.finest
        for size in reversed(grid.resolutions):
            sums, finer = sums if size == finer else block_sum(sums, size // finer), size
            count, gap, habitable, area = sums
            cells[size] = np.where((area > 0) & (gap <= _CELL_GAP * habitable), count, np.nan)
        return cells
