"""The tiles of a product that lie under the study."""

import math
from itertools import product
from typing import Any

from censusgrid.config.catalogue import Tiling
from censusgrid.retrieve.area import Area, projected_box

# A unit that ends on a tile's edge may cross it by this share of the tile once it is projected.
_SLACK = 1e-4


def tiles_under(area: Area, tiling: Tiling) -> list[dict[str, Any]]:
    """Each tile as the values that its URL may hold."""
    cells: set[tuple[int, int]] = set()
    for box in area.boxes:
        left, bottom, right, top = projected_box(box, tiling.crs)
        rows = _span(tiling.top - top, tiling.top - bottom, tiling.size)
        columns = _span(left - tiling.left, right - tiling.left, tiling.size)
        last = tiling.columns - 1 if tiling.columns else columns[-1]
        cells |= set(product(rows, (min(column, last) for column in columns)))
    return [_names(row, column, tiling) for row, column in sorted(cells)]


def holds_units(tile: dict[str, Any], tiling: Tiling, area: Area) -> bool:
    size, slack = tiling.size, _SLACK * tiling.size
    right, bottom = tiling.left + tile["column"] * size, tiling.top - tile["row"] * size
    box = right - size + slack, bottom + slack, right - slack, bottom + size - slack
    return area.has_units_in(box, tiling.crs)


def _span(start: float, stop: float, size: float) -> range:
    return range(math.floor(start / size), math.ceil(stop / size))


def _names(row: int, column: int, tiling: Tiling) -> dict[str, object]:
    longitude = round(tiling.left + column * tiling.size)
    latitude = round(tiling.top - (row + (tiling.corner == "south_west")) * tiling.size)
    return {
        "row": row + 1,
        "column": column + 1,
        "ns": "S" if latitude < 0 else "N",
        "lat": abs(latitude),
        "ew": "W" if longitude < 0 else "E",
        "lon": abs(longitude),
    }
