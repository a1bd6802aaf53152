"""The data of the map that one can zoom. `assets/viewer.js` reads it."""

import base64
import math
import zlib
from itertools import product
from typing import Any

import numpy as np

from censusgrid.core.arrays import Floats, Ints
from censusgrid.core.ground import cell_areas
from censusgrid.report.map_data import frame_of, size_within, sizes_of
from censusgrid.report.results import Results

NO_VALUE = 0xFFFF
# Two bytes in base64, which compression seldom brings below four fifths.
_BYTES_PER_CELL = 2 * 4 / 3 * 0.85
_MIN_SIDE, _MAX_SIDE = 32, 4096
_MAX_NAMED_ZONES = 40_000
_GROUND_CELLS = 64


def viewer_data(results: Results, budget: float) -> dict[str, Any]:
    """With cells as fine as `budget` bytes allow."""
    scale = results.maps.scale
    ground = frame_of(results.grid, size_within(results.grid, _GROUND_CELLS))
    data = {
        "variable": results.variable,
        "unit": results.unit,
        "origins": {year: results.origin(year) for year in results.years},
        "extent": [results.grid.width, results.grid.height],
        "resolutions": results.grid.resolutions,
        "scale": {"edges": scale.edges, "colours": scale.colours, "blank": scale.grey},
        "ground": {
            "size": ground.size,
            "ratios": (cell_areas(ground) * 1e6 / ground.size**2).round(4).tolist(),
        },
        **_census(results),
    }
    budget -= len(str(data))
    cells = budget / _BYTES_PER_CELL
    while True:
        sizes = _sizes(results, cells)
        layers = _layers(results, sizes)
        used = sum(len(each["data"]) for each in layers["grids"] + layers["areas"])
        if used <= budget or cells < 1:
            return data | layers | {"sizes": sizes}
        cells *= 0.8 * budget / used


def decimal_codes(values: Floats) -> tuple[Ints, int]:
    """Four significant digits in 16 bits, and the power of ten of their smallest step.

    Codes below 10,000 count steps. Each further 9,000 hold the next power of ten.
    """
    known = np.isfinite(values)
    largest = values[known].max(initial=0)
    power = math.floor(math.log10(largest)) - 9 if largest else 0
    steps = values[known].astype(np.float64) / 10.0**power
    decade = np.searchsorted(10.0 ** np.arange(4, 10), steps, side="right")
    digits = np.rint(steps / (10.0 ** np.arange(7))[decade])
    codes = np.full(values.shape, NO_VALUE, np.uint16)
    # Only an empty cell may read as empty.
    codes[known] = np.maximum(9000 * decade + digits, steps > 0)
    return codes, power


def _sizes(results: Results, cells: float) -> dict[str, list[int]]:
    """All methods share their sizes, and the published one may have finer ones too."""
    grid = results.grid
    methods = results.contents.methods
    area = max(census.partition.unit_area.sum() for census in results.censuses.values())
    area *= 1e6 / results.maps.ground_metres**2
    least, most = (size_within(grid, side) for side in (_MAX_SIDE, _MIN_SIDE))
    offered = [size for size in sizes_of(grid) if least <= size <= most]

    def down_to(finest: int) -> set[int]:
        return {finest, *(size for size in grid.resolutions if size > finest)}

    def cost(sizes: set[int]) -> float:
        return len(results.years) * sum(area / size**2 for size in sizes)

    def finest(maps: int, room: float) -> set[int]:
        fitting = (size for size in offered if maps * cost(down_to(size)) <= room)
        return down_to(next(fitting, offered[-1]))

    shared = finest(len(methods), cells)
    own = finest(1, cells * 3 / 4)
    if min(own) < min(shared):
        shared = finest(len(methods), cells - cost(own))
    return {
        method: sorted(shared | own if method == methods[0] and min(own) < min(shared) else shared)
        for method in methods
    }


def _layers(results: Results, sizes: dict[str, list[int]]) -> dict[str, list[dict[str, Any]]]:
    """The counts of each grid, and the areas of their cells, which years may share."""
    grids, areas = [], list[dict[str, Any]]()
    for year, size in product(results.years, sizes[results.published]):
        place = _listed(areas, _raster(results.maps.areas(year, size), size))
        for method in (method for method in sizes if size in sizes[method]):
            counts = _raster(results.maps.cells(method, year, size).values, size)
            grids.append({"method": method, "year": year, "areas": place, **counts})
    return {"grids": grids, "areas": areas}


def _listed(rasters: list[dict[str, Any]], raster: dict[str, Any]) -> int:
    """Its place in the list, which it joins unless an equal one is there."""
    if raster not in rasters:
        rasters.append(raster)
    return rasters.index(raster)


def _raster(values: Floats, size: int) -> dict[str, Any]:
    codes, power = decimal_codes(values)
    return {"size": size, "power": power, **_packed(codes)}


def _census(results: Results) -> dict[str, Any]:
    """Nothing where the zones are so many that they would crowd out the grids."""
    years = results.years
    rasters: list[dict[str, Any]] = []
    zones = {}
    for year in years:
        of_year = results.maps.zones(year)
        if len(of_year.names) * len(years) > _MAX_NAMED_ZONES:
            return {"zones": None}
        raster = {"size": results.maps.canvas.size, **_packed(of_year.labels.astype(np.uint16))}
        zones[year] = {
            "raster": _listed(rasters, raster),
            "names": of_year.names,
            "counts": [float(f"{count:.12g}") for count in of_year.count],
            "densities": [float(f"{density:.6g}") for density in of_year.densities()],
        }
    return {"zones": zones, "zoneRasters": rasters}


def _packed(codes: Ints) -> dict[str, Any]:
    """High bytes and then low bytes, since each compress better among their like."""
    planes = np.stack([codes >> 8, codes & 0xFF]).astype(np.uint8)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    data = base64.b64encode(packer.compress(planes.data) + packer.flush()).decode()
    return {"rows": codes.shape[0], "columns": codes.shape[1], "data": data}
