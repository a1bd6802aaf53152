"""Write the counts of the finest pieces as a Cloud Optimized GeoTIFF per resolution."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np

from censusgrid.census.pieces import Land
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats, block_sum
from censusgrid.core.cog import remove_outdated, writing_cog
from censusgrid.core.files import replacing
from censusgrid.core.geotiff import write_frame
from censusgrid.core.store import Windowed
from censusgrid.core.threads import Lazy
from censusgrid.correct.bands import Band, bands_of, batches
from censusgrid.correct.totals import Total
from censusgrid.correct.verify import verify


def write_verified(
    land: Land,
    census: YearCounts,
    counts: Windowed,
    paths: Mapping[int, str | Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> list[Total]:
    """A grid takes its place among the results only once it has passed."""
    with ExitStack() as stack:
        drafts = {size: stack.enter_context(replacing(path)) for size, path in paths.items()}
        _write(land, bands_of(census), counts, drafts, tags, threads)
        totals = verify(land, census, counts, drafts, threads)
    # Grids of resolutions that the study no longer has would not nest with the new ones.
    remove_outdated(Path(paths[land.grid.finest]).parent, list(paths.values()))
    return totals


def _write(
    land: Land,
    bands: list[Band],
    counts: Windowed,
    paths: Mapping[int, Path],
    tags: Mapping[str, object],
    threads: int = 1,
) -> None:
    grid = land.grid

    def of_batch(key: tuple[int, list[Band]]) -> dict[int, Floats]:
        window, batch = key
        pieces, total = land.pieces(window), counts[window]["count"]
        sums = np.stack([pieces.per_cell(band.people(pieces, total)) for band in batch])
        sums = sums.reshape(len(batch), *pieces.frame.shape)
        inside = np.zeros(pieces.frame.shape, bool)
        inside.ravel()[pieces.cell] = True
        cells, finer = {}, grid.finest
        for size in reversed(grid.resolutions):
            if size != finer:
                sums, inside = (block_sum(each, size // finer) for each in (sums, inside))
            cells[size], finer = np.where(inside > 0, sums, np.nan).astype(np.float32), size
        return cells

    names = [f"{tags.get('variable', 'count')} per cell"]
    names += [f"{band.breakdown}: {band.group}" for band in bands[1:]]
    with ExitStack() as stack:
        rasters = {
            size: stack.enter_context(writing_cog(path, grid, size, names, tags, threads))
            for size, path in paths.items()
        }
        parts = Lazy(of_batch, list(product(grid.windows, batches(bands))))
        for (window, batch), cells in parts.stream(threads):
            for size, raster in rasters.items():
                numbers = [band.number for band in batch]
                write_frame(raster, grid.frame(window, size), cells[size], numbers)
        for raster, band in product(rasters.values(), bands):
            raster.set_band_unit(band.number, tags.get("unit"))
            if band.breakdown:
                raster.update_tags(band.number, breakdown=band.breakdown, group=band.group)
