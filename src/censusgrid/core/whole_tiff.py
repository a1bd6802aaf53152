"""GeoTIFFs that are whole, or an error. On a full disk GDAL closes a file without complaint."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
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

from censusgrid.errors import WriteError

_GDAL_LOGGERS = "rasterio._env", "rasterio._err"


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
    """Those that GDAL carries on after. Not for use in several threads at once."""
    errors: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        # rasterio logs GDAL's errors as INFO, and its warnings as WARNING.
        is_error = record.levelno == logging.INFO or "IO error" in record.getMessage()
        if is_error:
            errors.append(record.getMessage())
        return not is_error

    levels = {logger: logger.level for logger in map(logging.getLogger, _GDAL_LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.INFO)
        logger.addFilter(collect)
    try:
        yield errors
    finally:
        for logger, level in levels.items():
            logger.removeFilter(collect)
            logger.setLevel(level)
