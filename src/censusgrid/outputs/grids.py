"""Write counts as a Cloud Optimized GeoTIFF per resolution, and prove that it keeps them."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np

from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Arrays, Floats, block_sum, sum_by
from censusgrid.core.files import replacing
from censusgrid.core.store import Windowed, gather, subtotals
from censusgrid.core.threads import Lazy, in_order
from censusgrid.errors import BrokenPromiseError
from censusgrid.io.cog import remove_outdated, writing_cog
from censusgrid.io.geotiff import bounded_cache, read_frame, write_frame
from censusgrid.outputs.totals import TOLERANCE, Band, Total, bands_of, batches, checked_totals

# float32 cannot hold smaller counts to that relative precision.
_TINY = 1e-30


def write_verified(
    partition: Partition,
    census: YearCounts,
    counts: Windowed,
    paths: Mapping[int, str | Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> list[Total]:
    """A grid takes its place among the results only once it has passed."""
    with ExitStack() as stack:
        drafts = {size: stack.enter_context(replacing(path)) for size, path in paths.items()}
        _write(partition, bands_of(census), counts, drafts, tags, threads)
        totals = verify(partition, census, counts, drafts, threads)
    # Grids of resolutions that the study no longer has would not nest with the new ones.
    remove_outdated(Path(paths[partition.grid.finest]).parent, list(paths.values()))
    return totals


def verified_cells(
    partition: Partition, census: YearCounts, counts: Windowed, threads: int = 1
) -> tuple[Floats, list[Total]]:
    """The finest grid of the total as an array, with the proof that `write_verified` gives."""
    grid, total = partition.grid, bands_of(census)[:1]
    cells = np.full(grid.extent().shape, np.nan, np.float32)
    windows = Lazy(lambda window: _cells(partition, counts, window, total), grid.windows)
    for window, by_size in windows.stream(threads):
        cells[grid.extent().overlap(grid.frame(window))] = by_size[grid.finest][0]
    return cells, verify(partition, census, counts, {}, threads)


def _cells(
    partition: Partition, counts: Windowed, window: int, bands: list[Band]
) -> dict[int, Floats]:
    """By resolution."""
    pieces, total = partition.pieces(window), counts[window]["count"]
    sums = np.stack([pieces.per_cell(band.people(pieces, total)) for band in bands])
    sums = sums.reshape(len(bands), *pieces.frame.shape)
    inside = np.zeros(pieces.frame.shape, bool)
    inside.ravel()[pieces.cell] = True
    cells, finer = {}, partition.grid.finest
    for size in reversed(partition.grid.resolutions):
        if size != finer:
            sums, inside = (block_sum(each, size // finer) for each in (sums, inside))
        cells[size], finer = np.where(inside > 0, sums, np.nan).astype(np.float32), size
    return cells


def _write(
    partition: Partition,
    bands: list[Band],
    counts: Windowed,
    paths: Mapping[int, Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    grid = partition.grid

    names = [f"{tags.get('variable', 'count')} per cell"]
    names += [f"{band.breakdown}: {band.group}" for band in bands[1:]]
    with ExitStack() as stack:
        rasters = {
            size: stack.enter_context(writing_cog(path, grid, size, names, tags, threads))
            for size, path in paths.items()
        }
        parts = Lazy(
            lambda key: _cells(partition, counts, *key), list(product(grid.windows, batches(bands)))
        )
        for (window, batch), cells in parts.stream(threads):
            for size, raster in rasters.items():
                numbers = [band.number for band in batch]
                write_frame(raster, grid.frame(window, size), cells[size], numbers)
        for raster, band in product(rasters.values(), bands):
            raster.set_band_unit(band.number, tags.get("unit"))
            if band.breakdown:
                raster.update_tags(band.number, breakdown=band.breakdown, group=band.group)


def verify(
    partition: Partition,
    census: YearCounts,
    counts: Windowed,
    paths: Mapping[int, Path],
    threads: int = 1,
) -> list[Total]:
    zones = census.known_counts().control
    bands = bands_of(census)
    zone_is_masked = zones.sums(partition.unit_habitable) == 0
    may_live_on_mask = zone_is_masked[zones.of_unit]

    def of_window(window: int) -> Arrays:
        pieces, people = partition.pieces(window), counts[window]["count"]
        if not (np.isfinite(people) & (people >= 0)).all():
            raise BrokenPromiseError("A count is negative or not finite.")
        if not may_live_on_mask[pieces.unit[(people > 0) & (pieces.habitable == 0)]].all():
            raise BrokenPromiseError("People were placed on masked land.")
        for size in reversed(partition.grid.resolutions):
            if size in paths:
                _check_cells(paths[size], bands, pieces, people)
            if size != partition.grid.resolutions[0]:
                people = sum_by(pieces.parent, people)
                pieces = partition.pieces(window, partition.grid.coarser(size))
        return subtotals("units", pieces.unit, people)

    with bounded_cache():
        parts = in_order(of_window, partition.grid.windows, threads)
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
