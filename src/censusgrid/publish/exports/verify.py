"""Prove, from the rounded pieces and the written files, that whole grids keep their promises."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, Ints, block_sum, sum_by
from censusgrid.core.geotiff import bounded_cache, opened
from censusgrid.core.grid import Grid
from censusgrid.core.threads import in_order
from censusgrid.correct.totals import TOLERANCE
from censusgrid.errors import BrokenPromiseError, listing

NODATA = -1


def read_window(path: str | Path, grid: Grid, window: int, resolution: int) -> Ints:
    rows_and_columns = grid.extent(resolution).overlap(grid.frame(window, resolution))
    return opened(path).read(1, window=Window.from_slices(*rows_and_columns), out_dtype=np.int64)


def check_pieces(whole: Ints, exact: Floats) -> None:
    if whole[exact == 0].any():
        raise BrokenPromiseError("Rounding placed people where nobody lives.")
    if not (abs(whole - exact) < 1 + 2 * TOLERANCE * exact.astype(np.float64)).all():
        raise BrokenPromiseError("Rounding changed a count by one or more.")


def check_totals(census: YearCounts, per_unit: Floats) -> None:
    """A whole count is met exactly, and a fractional one rounded down or up."""
    zones = census.knowledge().control
    spread = (zones.count / np.bincount(zones.of_unit))[zones.of_unit]
    kept = zip(census.hierarchy.tiers[: census.kept_tiers], census.counts, strict=False)
    for tier, stated in kept:
        summed = sum_by(tier.of_unit, per_unit)
        # The census may itself disagree between levels, by a ten-millionth.
        slack = abs(sum_by(tier.of_unit, spread) - stated)
        slack[(stated % 1 == 0) & (slack < 1)] = 0
        if len(lost := np.flatnonzero(abs(summed - stated) >= 1 + slack)):
            cases = (f"{tier.ids[at]} ({summed[at]:.0f} for {stated[at]:.12g})" for at in lost)
            raise BrokenPromiseError(
                f"Rounding changed counts of the level '{tier.name}': {listing(cases)}."
            )


def check_files(
    grid: Grid, paths: Mapping[int, Path], checksums: Mapping[int, int], threads: int = 1
) -> None:
    """`checksums` are of each window's finest cells, as summed from the pieces."""

    def of_window(window: int) -> None:
        finest = read_window(paths[grid.finest], grid, window, grid.finest)
        if zlib.crc32(finest.tobytes()) != checksums[window]:
            raise BrokenPromiseError(f"The whole {grid.finest} m grid is not that of its pieces.")
        for size in grid.resolutions[:-1]:
            written = read_window(paths[size], grid, window, size)
            if not np.array_equal(written, coarsened(finest, size // grid.finest)):
                raise BrokenPromiseError(f"The whole {size} m grid is not the sum of the finest.")

    with bounded_cache():
        list(in_order(of_window, grid.windows, threads))


def coarsened(cells: Ints, factor: int) -> Ints:
    if factor == 1:
        return cells
    inside = block_sum(cells != NODATA, factor) > 0
    return np.where(inside, block_sum(cells.clip(0), factor), NODATA).astype(np.int64)
