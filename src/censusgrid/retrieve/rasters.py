"""Raster files as scenes of float values, in which no data is always NaN."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.windows import Window

from censusgrid.config.fields import undated
from censusgrid.config.sources import Source
from censusgrid.core.arrays import Floats
from censusgrid.core.geotiff import opened
from censusgrid.core.grid import Frame
from censusgrid.core.ground import transformer
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.coordinates import checked_crs
from censusgrid.retrieve.formats import is_hdf
from censusgrid.retrieve.hdf import open_granule
from censusgrid.retrieve.nodata import refuse_doubtful, undeclared_gaps

_CHUNK = 1024
# No measurement is this large: such values are 1e20 or the limits of float32, left in as nodata.
_ABSURD = 1e19


@dataclass(frozen=True)
class Scene:
    """The bands and files that share one extent, and so are dates of one place."""

    source: Source
    bands: list[tuple[str, int]]
    crs: str
    geographic: bool
    transform: rasterio.Affine
    shape: tuple[int, int]

    def pixel_metres(self, frame: Frame) -> float:
        """The edge of a square as large as a pixel in the middle of the frame."""
        left, bottom, right, top = frame.bounds
        middle = (left + right) / 2, (bottom + top) / 2
        column, row = ~self.transform @ transformer(frame.crs, self.crs).transform(*middle)
        x, y = self.to_map(column + np.array([0, 0.01, 0]), row + np.array([0, 0, 0.01]), frame.crs)
        area = abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0]))
        return 100 * math.sqrt(area) if area > 0 else frame.size

    def to_map(self, columns: Floats, rows: Floats, crs: str) -> tuple[Floats, Floats]:
        x, y = self.transform @ (columns, rows)
        return transformer(self.crs, crs).transform(
            x, np.clip(y, -90, 90) if self.geographic else y
        )

    def windows(self, frame: Frame, margin: int = 1) -> Iterator[Window]:
        """The pixels under the frame: two windows where it crosses the file's cut meridian."""
        bounds = transformer(frame.crs, self.crs).transform_bounds(*frame.bounds, densify_pts=64)
        if not np.isfinite(bounds).all():
            # Either the file's system cannot show the frame, or that juts off the world's map.
            degrees = transformer(frame.crs, "EPSG:4326").transform_bounds(*frame.bounds)
            if not np.isfinite(degrees).all():
                yield Window(0, 0, *reversed(self.shape))
            return
        left, bottom, right, top = bounds
        right += 360 if self.geographic and right < left else 0
        found: list[Window] = []
        for turn in (-360, 0, 360) if self.geographic else (0,):
            x, y = np.meshgrid([left + turn, right + turn], [bottom, top])
            columns, rows = ~self.transform @ (x, y)
            spans = [
                (
                    max(math.floor(edges.min()) - margin, 0),
                    min(math.ceil(edges.max()) + margin, end),
                )
                for edges, end in zip((rows, columns), self.shape, strict=True)
            ]
            if all(start < stop for start, stop in spans):
                found.append(Window.from_slices(*spans))
            # Around a pole or the globe the turns meet, and no pixel may count twice.
            if len(found) > 1 and rasterio.windows.intersect(*found[-2:]):
                found[-2:] = [rasterio.windows.union(*found[-2:])]
        yield from found

    def chunks(self, frame: Frame) -> Iterator[tuple[Window, Floats]]:
        """The pixels under the frame in parts of bounded size, however fine they are."""
        for window in self.windows(frame):
            for part in rasterio.windows.subdivide(window, _CHUNK, _CHUNK):
                yield part, self.read(part)

    def read(self, window: Window) -> Floats:
        dates = (self.read_date(date, window) for date in range(len(self.bands)))
        if len(self.bands) == 1:
            return next(dates)
        if self.source.composite == "median":
            # Sorting puts NaN last, and unlike `nanmedian` does not warn of empty pixels.
            ordered = np.sort(list(dates), axis=0)
            valid = np.isfinite(ordered).sum(axis=0, keepdims=True)
            middle = np.concatenate([(valid - 1) // 2, valid // 2])
            return np.take_along_axis(ordered, middle, axis=0).mean(axis=0)
        result = next(dates)
        seen = np.isfinite(result).astype(np.int32)
        for values in dates:
            seen += np.isfinite(values)
            if self.source.composite in ("max", "min"):
                result = (np.fmax if self.source.composite == "max" else np.fmin)(result, values)
            else:
                result = np.where(seen > 0, np.nan_to_num(result) + np.nan_to_num(values), np.nan)
        return result / np.maximum(seen, 1) if self.source.composite == "mean" else result

    def read_date(self, date: int, window: Window) -> Floats:
        """One of `bands`. A subclass may work it out in another way."""
        source, (path, band) = self.source, self.bands[date]
        stored, declared = _stored(path, undated(source.layer), band, window)
        values = stored.data.astype(np.result_type(stored.dtype, np.float32))
        missing = np.ma.getmaskarray(stored) | ~(np.abs(values) < _ABSURD)
        if source.nodata is not None:
            missing |= values == source.nodata
        if source.valid:
            missing |= (values < source.valid[0]) | (values > source.valid[1])
        if quality := source.quality:
            # Flags are taken as stored: in some products 0 is both the best and "no data".
            flags = _stored(source.flags_file(path), quality.layer, band, window)[0].data
            flags = flags.astype(np.int64) & (quality.bits or -1)
            missing |= ~np.isin(flags, quality.keep)
        unsettled = source.nodata is None and not source.valid
        if unsettled:
            missing |= undeclared_gaps(stored.data, declared, source)
        values[missing] = np.nan
        if unsettled and not declared:
            refuse_doubtful(values, stored.dtype.name, path, source)
        return values


def open_scenes(source: Source, extent: Frame) -> list[Scene]:
    """The scenes that reach the study."""
    paths, band = undated(source.path), undated(source.band)
    by_lattice: dict[tuple[Any, ...], list[tuple[str, int]]] = defaultdict(list)
    for path in paths:
        with _open(path, undated(source.layer)) as raster:
            if band is not None and band not in raster.indexes:
                raise InputError(f"{path} has {raster.count} bands, so there is no band {band}.")
            crs = checked_crs(source.crs or raster.crs, raster.bounds, path).to_wkt()
            bands = raster.indexes if band is None else [band]
            lattice = raster.transform, raster.shape
            by_lattice[crs, *lattice] += [(path, each) for each in bands]
        if source.quality:
            with _open(source.flags_file(path), source.quality.layer) as flags:
                if (flags.transform, flags.shape) != lattice or flags.count < max(bands):
                    raise InputError(f"The quality flags of {path} differ from it in extent.")
    scenes = [
        Scene(source, bands, crs, pyproj.CRS(crs).is_geographic, transform, shape)
        for (crs, transform, shape), bands in by_lattice.items()
    ]
    for scene in scenes:
        if len(scene.bands) > 1 and source.composite is None:
            files = listing(dict.fromkeys(path for path, _ in scene.bands), 3)
            raise InputError(
                f"{files}: {len(scene.bands)} bands cover the same place. "
                "Set `band` to choose one, or `composite` to combine them."
            )
    scenes = [scene for scene in scenes if any(True for _ in scene.windows(extent, margin=0))]
    if not scenes:
        raise InputError(f"{listing(paths)} misses the study area. Is its CRS right?")
    return scenes


def _stored(
    path: str, layer: str | None, band: int, window: Window
) -> tuple[np.ma.MaskedArray, bool]:
    """The values, and whether the file settles which of them are data."""
    try:
        with open_granule(path, layer) if is_hdf(path) else nullcontext(opened(path)) as raster:
            return raster.read(band, window=window, masked=True), _declares_gaps(raster)
    except RasterioIOError as error:
        raise InputError(f"{path} is damaged: {error.__cause__ or error}") from None


def _open(path: str, layer: str | None) -> AbstractContextManager[Any]:
    if is_hdf(path):
        return open_granule(path, layer)
    try:
        with warnings.catch_warnings(action="error", category=NotGeoreferencedWarning):
            return rasterio.open(path)
    except NotGeoreferencedWarning:
        raise InputError(f"{path} is not georeferenced.") from None
    except RasterioIOError as error:
        raise InputError(f"Cannot read {path} as a raster: {error}") from None


def _declares_gaps(raster: Any) -> bool:
    """Some writers declare NaN whatever the file holds. In a photograph, 255 is white."""
    photograph = ColorInterp.red in getattr(raster, "colorinterp", ())
    is_number = raster.nodata is not None and not math.isnan(raster.nodata)
    return is_number or (photograph and raster.dtypes[0] == "uint8")
