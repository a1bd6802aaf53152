"""GeoTIFFs on the study's lattice, written and read by frame."""

import threading
from collections.abc import Callable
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
_SMALL_BLOCK, _MANY_BLOCKS = 128, 100_000
_this_thread = threading.local()


def bounded_cache() -> rasterio.Env:
    """GDAL would otherwise take a twentieth of the machine's memory for blocks."""
    return rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES)


def opened(
    path: str | Path, opener: Callable[..., DatasetReader] = rasterio.open, *details: object
) -> DatasetReader:
    """A handle that stays open, so that blocks under two windows are decoded once.

    Threads cannot share handles, so each has its own, which close when it ends.
    """
    if not Path(path).exists():
        # A file in GDAL's memory has no time that would tell of a change.
        return opener(path, *details)
    if not hasattr(_this_thread, "open"):
        _this_thread.open = lru_cache(_OPEN_FILES)(lambda _, opener, *given: opener(*given))
    status = Path(path).stat()
    return _this_thread.open((status.st_ino, status.st_mtime_ns), opener, path, *details)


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
    dividing = [edge for edge in range(16, window_cells + 1, 16) if window_cells % edge == 0]
    block = max((edge for edge in dividing if edge <= _SMALL_BLOCK), default=64)
    if extent.cells > _MANY_BLOCKS * block**2:
        # Even an empty block has its place in the file's index.
        block = max((edge for edge in dividing if edge <= 4 * _SMALL_BLOCK), default=block)
    return writing(
        path,
        **sparse_profile(extent, bands, block, dtype, nodata),
        interleave="band",
        bigtiff="if_safer",
        compress="zstd",
        zstd_level=1,
        **options,
    )


def sparse_profile(
    extent: Frame, bands: int, block: int, dtype: str, nodata: float
) -> dict[str, Any]:
    return {
        "width": extent.columns,
        "height": extent.rows,
        "count": bands,
        "dtype": dtype,
        "nodata": nodata,
        "crs": extent.crs,
        "transform": rasterio.Affine(*extent.affine),
        "tiled": True,
        "blockxsize": block,
        "blockysize": block,
        "sparse_ok": True,
    }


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
