"""Write a Cloud Optimized GeoTIFF on the study's lattice, frame by frame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio.shutil
from rasterio.io import DatasetWriter

from censusgrid.core import geotiff
from censusgrid.core.files import scratch_beside
from censusgrid.core.grid import Grid
from censusgrid.core.whole_tiff import failing_as_write, read_back


@contextmanager
def writing_cog(
    path: Path,
    grid: Grid,
    resolution: int,
    bands: Sequence[str],
    tags: Mapping[str, object],
    threads: int = 1,
    dtype: str = "float32",
    nodata: float = np.nan,
    overviews: str = "average",
) -> Iterator[DatasetWriter]:
    """A raster for `geotiff.write_frame`. `path` should be a draft, as from `files.replacing`."""
    extent = grid.extent(resolution)
    # The COG driver can only copy a finished raster.
    with geotiff.bounded_cache(), scratch_beside(path, "plain") as plain:
        with geotiff.create(plain, extent, len(bands), grid.window_cells, dtype, nodata) as raster:
            yield raster
            raster.update_tags(**tags)
            raster.descriptions = tuple(bands)
        with failing_as_write(path):
            rasterio.shutil.copy(
                plain,
                path,
                driver="COG",
                compress="deflate",
                level=1,
                # A block holds every band, so many bands need smaller blocks.
                blocksize=512 if len(bands) <= 4 else 128,
                overview_resampling=overviews,
                bigtiff="if_safer",
                num_threads=threads,
            )
        read_back(path)
