"""Write whole counts as an integer Cloud Optimized GeoTIFF per resolution."""

import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from censusgrid.census.pieces import Land
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.cog import remove_outdated, writing_cog
from censusgrid.core.files import replacing
from censusgrid.core.geotiff import write_frame
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.publish.exports.rounding import WholeCounts
from censusgrid.publish.exports.verify import (
    NODATA,
    check_files,
    check_pieces,
    check_totals,
    coarsened,
)


def write_whole(
    land: Land,
    census: YearCounts,
    counts: Windowed,
    whole: WholeCounts,
    paths: Mapping[int, str | Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    """A grid takes its place among the results only once it has passed."""
    grid, units = land.grid, census.hierarchy.units

    def of_window(window: int) -> tuple[Ints, Floats]:
        pieces, people = land.pieces(window), whole.pieces.work(window)
        check_pieces(people, counts[window]["count"])
        cells = np.full(pieces.frame.cells, NODATA, np.int64)
        cells[pieces.cell] = sum_by(pieces.cell, people)[pieces.cell]
        return cells.reshape(pieces.frame.shape), sum_by(pieces.unit, people, units)

    bands = [f"{tags['variable']} per cell"]
    dtype = "int32" if whole.total <= np.iinfo(np.int32).max else "int64"
    per_unit, checksums = np.zeros(units), {}
    with ExitStack() as files:
        drafts = {size: files.enter_context(replacing(path)) for size, path in paths.items()}
        with ExitStack() as stack:
            rasters = {
                size: stack.enter_context(
                    writing_cog(draft, grid, size, bands, tags, threads, dtype, NODATA)
                )
                for size, draft in drafts.items()
            }
            for window, (cells, sums) in Lazy(of_window, grid.windows).stream(threads):
                per_unit += sums
                checksums[window] = zlib.crc32(cells.tobytes())
                for size, raster in rasters.items():
                    summed = coarsened(cells, size // grid.finest)
                    write_frame(raster, grid.frame(window, size), summed[None].astype(float))
            for raster in rasters.values():
                raster.set_band_unit(1, tags["unit"])
        check_totals(census, per_unit)
        check_files(grid, drafts, checksums, threads)


def remove_earlier(beside: str | Path) -> None:
    """Exports of a resolution or format that the study no longer has would not match the new."""
    remove_outdated(Path(beside).parent)
