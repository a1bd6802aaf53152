"""GeoTIFFs on the study's lattice, written and read by frame.

A file is whole or an error, though on a full disk GDAL closes it without complaint.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import Interleaving
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.windows import Window

from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame
from censusgrid.errors import WriteError

_CACHE_BYTES = 256 * 2**20
_OPEN_FILES = 24
_SMALL_BLOCK, _MANY_BLOCKS = 128, 100_000
_this_thread = threading.local()
_LOG_LOCK = threading.RLock()
_GDAL_LOGGERS = "rasterio._env", "rasterio._err"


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


@contextmanager
def writing(path: Path, **profile: Any) -> Iterator[DatasetWriter]:
    with failing_as_write(path):
        raster = rasterio.open(path, "w", driver="GTiff", **profile)
    with raster:
        yield raster
        # A block that is lost here would read as nodata, so only the log tells of it.
        with logged_errors() as errors:
            raster.close()
    if errors:
        raise WriteError(path)
    # GDAL does not even log the loss of its last buffer, so every stored block is decoded.
    with failing_as_write(path), rasterio.open(path) as raster:
        for band in [1] if raster.interleaving == Interleaving.pixel else raster.indexes:
            for window in stored_blocks(raster, band):
                raster.read(band, window=window)


def stored_blocks(raster: DatasetReader, band: int = 1) -> Iterator[Window]:
    """All other blocks of a sparse GeoTIFF hold no data."""
    blocks = -(-np.array(raster.shape) // raster.block_shapes[0])
    for row, column in product(*map(range, blocks)):
        if raster.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", band):
            yield raster.block_window(band, row, column)


@contextmanager
def failing_as_write(path: str | Path) -> Iterator[None]:
    """GDAL's own errors name only the routine that failed."""
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        raise WriteError(path) from error


@contextmanager
def logged_errors() -> Iterator[list[str]]:
    """Those that GDAL carries on after. Threads share the log, so they take turns."""
    errors: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        # rasterio logs GDAL's errors as INFO, and its warnings as WARNING.
        is_error = record.levelno == logging.INFO or "IO error" in record.getMessage()
        if is_error:
            errors.append(record.getMessage())
        return not is_error

    with _LOG_LOCK, ExitStack() as undo:
        for logger in map(logging.getLogger, _GDAL_LOGGERS):
            undo.callback(logger.setLevel, logger.level)
            undo.callback(logger.removeFilter, collect)
            logger.setLevel(logging.INFO)
            logger.addFilter(collect)
        yield errors
