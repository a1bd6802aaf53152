"""Simulated layers written as a publisher would: each in its own format, CRS and cell size."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
from numpy.typing import NDArray
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from censusgrid.core.whole_tiff import writing
from censusgrid.demo.lattice import CELL, CENTRE, CRS, TRANSFORM, Surface

# These formats hold the day of writing, which would change the checksums in the bundle.
_WRITTEN = "2021-01-01"


def write_raster(
    path: Path, values: NDArray[Any], transform: Affine = TRANSFORM, crs: str = CRS
) -> None:
    """Floats as float32 with NaN for no data; class codes as they are, with 0."""
    is_float = np.issubdtype(values.dtype, np.floating)
    dtype, nodata = ("float32", np.nan) if is_float else (values.dtype, 0)
    bands = values.reshape(-1, *values.shape[-2:])
    layout = dict(zip(["count", "height", "width"], bands.shape, strict=True))
    with writing(
        path, crs=crs, transform=transform, dtype=dtype, nodata=nodata, compress="deflate", **layout
    ) as raster:
        raster.write(bands.astype(dtype))


def write_warped(
    path: Path, surface: Surface, crs: str, resolution: float, how: Resampling = Resampling.average
) -> None:
    values, transform = reproject(
        surface,
        src_transform=TRANSFORM,
        src_crs=CRS,
        src_nodata=np.nan,
        dst_crs=crs,
        dst_resolution=resolution,
        resampling=how,
    )
    write_raster(path, values[0], transform, crs)


def write_summed(path: Path, surface: Surface, resolution: int) -> None:
    factor = resolution // CELL
    height, width = surface.shape
    sums = surface.reshape(height // factor, factor, width // factor, factor).sum(axis=(1, 3))
    write_raster(path, sums, Affine(resolution, 0, TRANSFORM.c, 0, -resolution, TRANSFORM.f))


def write_vector(path: Path, features: gpd.GeoDataFrame, crs: str) -> None:
    shifted = features.transform(lambda positions: positions + CENTRE)
    placed = features.set_geometry(shifted, crs=CRS).to_crs(crs)
    if path.suffix == ".parquet":
        placed.to_parquet(path)
    else:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": f"{_WRITTEN}T00:00:00.000Z"})
        dated = {"DBF_DATE_LAST_UPDATE": _WRITTEN} if path.suffix == ".shp" else {}
        placed.to_file(path, **dated)
