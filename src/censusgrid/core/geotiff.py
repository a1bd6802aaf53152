"""GeoTIFFs on the study's lattice, written and read by frame."""

import math
import threading
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.windows import Window

from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame
from censusgrid.core.whole_tiff import failing_as_write, writing

_CACHE_BYTES = 256 * 2**20
_OPEN_FILES = 24
_this_thread = threading.local()


def bounded_cache() -> rasterio.Env:
    """GDAL would otherwise take a twentieth of the machine's memory for blocks."""
    return rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES)


def opened(path: str | Path) -> DatasetReader:
    """A handle that stays open, so that blocks under two windows are decoded once.

    Threads cannot share handles, so each has its own, which close when it ends.
    """
    if not hasattr(_this_thread, "open"):
        _this_thread.open = lru_cache(_OPEN_FILES)(lambda path, _: rasterio.open(path))
    return _this_thread.open(path, Path(path).stat().st_mtime_ns)


def create(
    path: Path,
    extent: Frame,
    bands: int,
    window_cells: int,
    dtype: str = "float32",
    nodata: float = np.nan,
    **options: Any,
) -> AbstractContextManager[DatasetWriter]:
    """A file in which blocks never written cost nothing and read as nodata."""
    # Blocks that divide a window are each compressed once.
    dividing = [edge for edge in range(16, 129, 16) if math.gcd(edge, window_cells) == edge]
    block = max(dividing, default=64)
    return writing(
        path,
        width=extent.columns,
        height=extent.rows,
        count=bands,
        dtype=dtype,
        nodata=nodata,
        crs=extent.crs,
        transform=rasterio.Affine(*extent.affine),
        tiled=True,
        blockxsize=block,
        blockysize=block,
        interleave="band",
        sparse_ok=True,
        bigtiff="if_safer",
        compress="zstd",
        zstd_level=1,
        **options,
    )


def write_frame(
    raster: DatasetWriter, frame: Frame, bands: Floats, numbers: list[int] | None = None
) -> None:
    window = Window.from_slices(*_extent(raster, frame.crs).overlap(frame))
    with failing_as_write(raster.name):
        raster.write(bands.astype(raster.dtypes[0], copy=False), numbers, window=window)


def read_frame(path: str | Path, frame: Frame, bands: list[int]) -> Floats:
    """NaN where the frame reaches beyond the file."""
    raster = opened(path)
    extent = _extent(raster, frame.crs)
    values = np.full((len(bands), *frame.shape), np.nan, np.float32)
    rows, columns = frame.overlap(extent)
    values[:, rows, columns] = raster.read(bands, window=Window.from_slices(*extent.overlap(frame)))
    return values


def _extent(raster: DatasetReader | DatasetWriter, crs: str) -> Frame:
    transform = raster.transform
    return Frame(crs, transform.c, transform.f, transform.a, raster.height, raster.width)
