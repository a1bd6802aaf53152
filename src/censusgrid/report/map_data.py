"""What the maps of a report share: one canvas, one colour scale, and the zones."""

import math
from functools import cache, cached_property, lru_cache

from censusgrid.core.arrays import Ints
from censusgrid.core.ground import cell_areas
from censusgrid.report.rasters import CellValues, block_sums, frame_of, size_within
from censusgrid.report.results import Results
from censusgrid.report.scales import ColourScale, density_scale
from censusgrid.report.zones import ZoneMap, unit_labels

# At least 300 to the inch on a printed map.
_PIXELS = 1400
_MAX_CELLS = 1600


class MapData:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.size = size_within(results.grid, _MAX_CELLS)
        """Of the cells on a printed map."""
        cells = frame_of(results.grid, self.size)
        self.canvas = cells.refined(math.ceil(_PIXELS / max(cells.shape)))
        self.cells = lru_cache(2)(self._cells)
        self.zones = lru_cache(2)(self._zones)
        self._units = cache(unit_labels)

    def units(self, year: int) -> Ints:
        """The finest unit under each pixel of the canvas."""
        return self._units(self.results.censuses[year].polygons, self.canvas)

    @cached_property
    def scale(self) -> ColourScale:
        last = self.cells(self.results.published, self.results.years[-1], self.size)
        return density_scale(f"{self.results.unit} per km²", last.densities())

    @cached_property
    def ground_metres(self) -> float:
        """The length on the ground of a map metre at the centre."""
        frame = frame_of(self.results.grid, size_within(self.results.grid, 9))
        return 1000 * math.sqrt(cell_areas(frame)[frame.rows // 2, frame.columns // 2]) / frame.size

    def _cells(self, method: str, year: int, size: int) -> CellValues:
        """Totals, summed from the coarsest grid that allows it."""
        grid = self.results.grid
        files = zip(grid.resolutions, self.results.grids[method, year], strict=True)
        source, path = next(each for each in files if size % each[0] == 0)
        return CellValues(frame_of(grid, size), block_sums(path, size // source)[0])

    def _zones(self, year: int) -> ZoneMap:
        return ZoneMap.of(self.results.censuses[year], self.units(year))
