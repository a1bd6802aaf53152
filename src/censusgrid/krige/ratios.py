"""A smooth factor that takes a density most of the way to each zone's count.

Correction then has little left to do, so it leaves no steps at the borders.
"""

import math

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import Zones
from censusgrid.core.arrays import Floats, interpolation_matrix, ratio, sum_by
from censusgrid.core.store import Windowed
from censusgrid.fit.weights import weight_sample
from censusgrid.krige.scattered import ScatteredKriging
from censusgrid.krige.variogram import Variogram

_MIN_ZONES = 3
# One odd zone, such as a prison or a port, should not sway its neighbours without limit.
_MAX_LOG_RATIO = 2
_REFINEMENTS = 1
_KNOTS_PER_ZONE = 5
_MAX_KNOT_CELLS = 32


class RatioField:
    def __init__(self, land: Land, zones: Zones, trend: Windowed) -> None:
        self._zones, self._zone_area = zones, zones.sums(land.unit_area)
        unit, points, weight = weight_sample(trend)
        zone = zones.of_unit[unit]
        predicted = sum_by(zone, weight, len(zones))
        lived = (zones.count > 0) & (predicted > 0)
        self._kriging = None
        if lived.sum() < _MIN_ZONES:
            return

        kept = lived[zone]
        zone, points = (np.cumsum(lived) - 1)[zone[kept]], points[kept]
        share = ratio(weight, predicted[zones.of_unit[unit]])[kept]
        centres = sum_by(zone, points * share[:, None])
        wanted = np.log(zones.count[lived] / predicted[lived])
        wanted = (wanted - np.median(wanted)).clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        # Over distances well within its range a variogram is linear, and so suits any zone size.
        variogram = Variogram(1, 3 * math.sqrt(self._zone_area.sum()) * 1000, 1e-3)
        values = wanted
        for _ in range(_REFINEMENTS):
            # A zone is no point: raise its centre's value by what its mean still lacks.
            field = ScatteredKriging(centres, values, variogram).predict(centres, zone, *points.T)
            values = values + wanted - np.log(sum_by(zone, share * np.exp(field)))
        self._kriging = ScatteredKriging(centres, values, variogram)

    def factor(self, pieces: Pieces) -> Floats:
        """Kriged on a lattice a few times finer than the window's small zones, and interpolated."""
        if self._kriging is None or not len(pieces.cell):
            return np.ones(len(pieces.cell))
        frame = pieces.frame
        present = self._zones.of_unit[np.flatnonzero(np.bincount(pieces.unit))]
        small = 1000 * math.sqrt(np.quantile(self._zone_area[present], 0.1)) / frame.size
        step = np.clip(small / _KNOTS_PER_ZONE, 1, _MAX_KNOT_CELLS)
        down, across = (np.linspace(0, cells, math.ceil(cells / step) + 1) for cells in frame.shape)
        x, y = np.meshgrid(frame.left + across * frame.size, frame.top - down * frame.size)
        knots = self._kriging.predict_anywhere(x.ravel(), y.ravel()).reshape(x.shape)
        rows, columns = (
            interpolation_matrix(edges, np.arange(cells) + 0.5)
            for edges, cells in zip((down, across), frame.shape, strict=True)
        )
        return np.exp((rows @ knots @ columns.T).take(pieces.cell))
