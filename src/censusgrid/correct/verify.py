"""Prove, from the stored pieces and the written files, that a grid keeps its promises."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from censusgrid.census.pieces import Land, Pieces
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Arrays, Floats, sum_by
from censusgrid.core.geotiff import bounded_cache, read_frame
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import in_order
from censusgrid.correct.bands import Band, bands_of, batches
from censusgrid.correct.totals import TOLERANCE, Total, checked_totals
from censusgrid.errors import BrokenPromiseError

# float32 cannot hold smaller counts to that relative precision.
_TINY = 1e-30


def verify(
    land: Land, census: YearCounts, counts: Windowed, paths: Mapping[int, Path], threads: int = 1
) -> list[Total]:
    zones = census.knowledge().control
    bands = bands_of(census)
    zone_is_masked = zones.sums(land.unit_habitable) == 0
    may_live_on_mask = zone_is_masked[zones.of_unit]

    def of_window(window: int) -> Arrays:
        pieces, people = land.pieces(window), counts[window]["count"]
        if not (np.isfinite(people) & (people >= 0)).all():
            raise BrokenPromiseError("A count is negative or not finite.")
        if not may_live_on_mask[pieces.unit[(people > 0) & (pieces.habitable == 0)]].all():
            raise BrokenPromiseError("People were placed on masked land.")
        for size in reversed(land.grid.resolutions):
            _check_cells(paths[size], bands, pieces, people)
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


def _check_cells(path: Path, bands: list[Band], pieces: Pieces, people: Floats) -> None:
    """Each band is the sum of its pieces, and the bands of each breakdown add up to the first."""
    subject = f"The {pieces.frame.size:.0f} m grid"
    outside = np.ones(pieces.frame.cells, bool)
    outside[pieces.cell] = False
    sums: dict[str, Floats] = {}
    for batch in batches(bands):
        layers = read_frame(path, pieces.frame, [band.number for band in batch])
        for band, written in zip(batch, layers.reshape(len(batch), -1), strict=True):
            expected = pieces.per_cell(band.people(pieces, people))
            expected[outside] = np.nan
            if (written < 0).any() or not _close(written, expected):
                raise BrokenPromiseError(
                    f"{subject} is not the sum of its pieces, in band {band.number}."
                )
            sums[band.breakdown] = sums.get(band.breakdown, 0) + written.astype(np.float64)
    total = sums.pop(bands[0].breakdown)
    for breakdown, summed in sums.items():
        if not _close(summed, total):
            raise BrokenPromiseError(f"{subject} has groups by {breakdown} that miss its total.")


def _close(values: Floats, expected: Floats) -> bool:
    return np.allclose(values, expected, rtol=TOLERANCE, atol=_TINY, equal_nan=True)
