"""Prove, from the stored pieces and the written files, that a grid keeps its promises."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from censusgrid.census.pieces import Land
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Arrays, sum_by
from censusgrid.core.geotiff import bounded_cache, read_frame
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import in_order
from censusgrid.correct.totals import TOLERANCE, Total, checked_totals
from censusgrid.errors import BrokenPromiseError

# float32 cannot hold smaller counts to that relative precision.
_TINY = 1e-30


def verify(
    land: Land, census: YearCounts, counts: Windowed, paths: Mapping[int, Path], threads: int = 1
) -> list[Total]:
    zones = census.knowledge().control
    zone_is_masked = zones.sums(land.unit_habitable) == 0
    may_live_on_mask = zone_is_masked[zones.of_unit]

    def of_window(window: int) -> Arrays:
        pieces, people = land.pieces(window), counts[window]["count"]
        if not (np.isfinite(people) & (people >= 0)).all():
            raise BrokenPromiseError("A count is negative or not finite.")
        if not may_live_on_mask[pieces.unit[(people > 0) & (pieces.habitable == 0)]].all():
            raise BrokenPromiseError("People were placed on masked land.")
        for size in reversed(land.grid.resolutions):
            written = read_frame(paths[size], pieces.frame, [1]).ravel()
            expected = np.full(len(written), np.nan)
            expected[pieces.cell] = pieces.per_cell(people)[pieces.cell]
            if not np.allclose(written, expected, rtol=TOLERANCE, atol=_TINY, equal_nan=True):
                raise BrokenPromiseError(f"The {size} m grid is not the sum of its pieces.")
            if size != land.grid.resolutions[0]:
                people = sum_by(pieces.parent, people)
                pieces = land.pieces(window, land.grid.coarser(size))
        return subtotals("units", pieces.unit, people)

    with bounded_cache():
        parts = in_order(of_window, land.grid.windows, threads)
        per_unit = gather(parts, "units", census.hierarchy.units)

    reason = np.full(len(zones), "", object)
    reason[next(iter(counts.values()))["unweighted"]] = "all weights are zero"
    reason[zone_is_masked] = "wholly masked"
    reason[zones.count == 0] = ""
    return checked_totals(census, per_unit, reason[zones.of_unit])
