"""MODIS granules in HDF4, which the GDAL of rasterio's wheels cannot read."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.coords import BoundingBox
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from censusgrid.errors import InputError, listing

SINUSOIDAL = "+proj=sinu +lon_0=0 +x_0=0 +y_0=0 +R=6371007.181 +units=m"
# The HDF4 library is not safe in threads.
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Granule:
    """One layer, with the part of a rasterio dataset's interface that scenes use."""

    dataset: Any
    bounds: BoundingBox
    shape: tuple[int, int]
    nodatavals: tuple[float | None]
    scales: tuple[float]
    offsets: tuple[float]
    crs = SINUSOIDAL
    driver = "HDF4"
    count = 1
    indexes = (1,)
    colorinterp = (ColorInterp.gray,)
    mask_flag_enums = ((),)

    @property
    def transform(self) -> rasterio.Affine:
        return rasterio.transform.from_bounds(*self.bounds, *reversed(self.shape))

    def tags(self, band: int) -> dict[str, str]:
        return {}

    def read(self, band: int, window: Window) -> NDArray[Any]:
        start, size = (window.row_off, window.col_off), (window.height, window.width)
        return np.asarray(self.dataset.get(list(map(int, start)), list(map(int, size))))


@contextmanager
def open_granule(path: str, layer: str | None) -> Iterator[Granule]:
    """The layer's name may leave out its start, as in NDVI for `1 km 16 days NDVI`."""
    try:
        from pyhdf.error import HDF4Error
        from pyhdf.SD import SD
    except ImportError:
        raise InputError(f"{path} is HDF4. Run `pip install pyhdf` to read it.") from None
    with _LOCK:
        try:
            file = SD(path)
            try:
                dataset = file.select(_named(layer, list(file.datasets()), path))
                metadata = getattr(file, "StructMetadata.0", "")
                stated = dataset.attributes()
                # Some products, such as MOD13, state the divisor in place of the factor.
                scale = stated.get("scale_factor") or 1
                yield Granule(
                    dataset,
                    _bounds(metadata, path),
                    tuple(dataset.info()[2]),
                    (stated.get("_FillValue"),),
                    (min(scale, 1 / scale),),
                    (stated.get("add_offset", 0),),
                )
            finally:
                file.end()
        except HDF4Error as error:
            raise InputError(f"Cannot read {path} as HDF4: {error}") from None


def _named(layer: str | None, names: list[str], path: str) -> str:
    found = [name for name in names if layer and _words(name).endswith(_words(layer))]
    if len(found) != 1:
        raise InputError(f"Set `layer` to one of the layers of {path}: {listing(names, 30)}.")
    return found[0]


def _words(name: str) -> str:
    return f" {name.replace('_', ' ').casefold()}"


def _bounds(metadata: str, path: str) -> BoundingBox:
    """From the metadata, as a subset keeps the name of its whole tile."""
    corners = re.findall(r"(?:UpperLeftPoint|LowerRight)Mtrs=\((.+),(.+)\)", metadata)
    if "GCTP_SNSOID" not in metadata or len(set(corners)) != 2:
        raise InputError(f"{path} is not one sinusoidal MODIS grid. Convert it to GeoTIFF.")
    (left, top), (right, bottom) = (map(float, corner) for corner in corners[:2])
    return BoundingBox(left, bottom, right, top)
