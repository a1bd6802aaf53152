"""Raster files as scenes of the values that they stand for, in which no data is always NaN."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from censusgrid.config.sources import Mask, Source
from censusgrid.core.arrays import Bools, Floats
from censusgrid.core.formats import is_hdf
from censusgrid.core.grid import Frame
from censusgrid.core.ground import checked_crs, transformer
from censusgrid.errors import InputError, listing
from censusgrid.io.damage import DamageError, check_raster
from censusgrid.io.geotiff import opened
from censusgrid.io.hdf import open_granule
from censusgrid.io.labels import comparable

_CHUNK = 1024
# No measurement is this large: such values are 1e20 or the limits of float32, left in as nodata.
_ABSURD = 1e19
_CERTAIN = [-9999, -99999, -32768, -32767, -(2**31), -(2**63)]
# These can also be measurements, but hardly as the lowest or highest of their surroundings.
_DOUBTFUL = [-999999, -9999.9, -999.9, -999, 9999, 32767, 65535, 99999, 999999]
_DOUBTFUL += [2**31 - 1, 2**32 - 1]
_DOUBTFUL_BYTES = {"uint8": [255], "int8": [-128, 127]}


@dataclass(frozen=True)
class Scene:
    """The bands and files that share one extent, and so are dates of one place."""

    source: Source
    bands: list[tuple[str, int]]
    crs: str
    geographic: bool
    transform: rasterio.Affine
    shape: tuple[int, int]

    @property
    def lattice(self) -> tuple[str, tuple[float, ...], tuple[int, int]]:
        return self.crs, tuple(self.transform), self.shape

    def pixel_metres(self, frame: Frame) -> float:
        """The edge of a square as large as a pixel in the middle of the frame."""
        left, bottom, right, top = frame.bounds
        middle = (left + right) / 2, (bottom + top) / 2
        column, row = ~self.transform @ transformer(frame.crs, self.crs).transform(*middle)
        if not self.geographic:
            # The middle of a scattered study can be far from where the file's projection is true.
            row, column = np.clip([row, column], 0, self.shape)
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
        return next(dates) if len(self.bands) == 1 else combined(dates, self.source.composite)

    def read_date(self, date: int, window: Window) -> Floats:
        """One of `bands`. A subclass may work it out in another way."""
        source, (path, band) = self.source, self.bands[date]
        stored = _stored(path, source.layer, band, window)
        values = stored.values.astype(np.result_type(stored.values.dtype, np.float32))
        missing = stored.gaps | ~(np.abs(values) < _ABSURD)
        if source.nodata is not None:
            missing |= values == source.nodata
        if source.valid:
            missing |= (values < source.valid[0]) | (values > source.valid[1])
        if quality := source.quality:
            # Flags are taken as stored: in some products 0 is both the best and "no data".
            flags = _stored(source.flags_file(path), quality.layer, band, window).values
            flags = flags.astype(np.int64) & (quality.bits or -1)
            missing |= ~np.isin(flags, quality.keep)
        # Packing spreads values over the whole of their type, usual markers included.
        is_packed = stored.packing != (1, 0) and stored.declares_gaps
        unsettled = source.nodata is None and not source.valid and not is_packed
        if unsettled:
            missing |= _undeclared_gaps(stored.values, stored.declares_gaps, source)
        values[missing] = np.nan
        if unsettled and not stored.declares_gaps:
            _refuse_doubtful(values, stored.values.dtype.name, path, source)
        scale, offset = source.packing(*stored.packing)
        if (scale, offset) != (1, 0):
            values[:] = values.astype(np.float64) * scale + offset
        return values


def combined(dates: Iterator[Floats], composite: str | None) -> Floats:
    """Per pixel, of the dates that have data."""
    if composite == "median":
        # Sorting puts NaN last, and unlike `nanmedian` does not warn of empty pixels.
        ordered = np.sort(list(dates), axis=0)
        valid = np.isfinite(ordered).sum(axis=0, keepdims=True)
        middle = np.concatenate([(valid - 1) // 2, valid // 2])
        return np.take_along_axis(ordered, middle, axis=0).mean(axis=0)
    result = next(dates)
    seen = np.isfinite(result).astype(np.int32)
    for values in dates:
        seen += np.isfinite(values)
        if composite in ("max", "min"):
            result = (np.fmax if composite == "max" else np.fmin)(result, values)
        else:
            result = np.where(seen > 0, np.nan_to_num(result) + np.nan_to_num(values), np.nan)
    return result / np.maximum(seen, 1) if composite == "mean" else result


def open_scenes(source: Source, extent: Frame) -> list[Scene]:
    """The scenes that reach the study."""
    # rasterio silences this for its own in-memory rasters, but not safely across threads.
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    paths, band = source.path, source.band
    by_lattice: dict[tuple[Any, ...], list[tuple[str, int]]] = defaultdict(list)
    for path in paths:
        _refuse_cut_short(path)
        with open_raster(path, source.layer) as raster:
            if band is not None and band not in raster.indexes:
                raise InputError(f"{path} has {raster.count} bands, so there is no band {band}.")
            crs = checked_crs(source.crs or raster.crs, raster.bounds, path).to_wkt()
            bands = [band] if band else sorted({*raster.indexes} - {*_alphas(raster)})
            lattice = raster.transform, raster.shape
            by_lattice[crs, *lattice] += [(path, each) for each in bands]
        if source.quality:
            _refuse_cut_short(source.flags_file(path))
            with open_raster(source.flags_file(path), source.quality.layer) as flags:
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


def open_raster(path: str, layer: str | None) -> AbstractContextManager[Any]:
    """Every source raster is opened here. `path` may be one of GDAL's, such as /vsimem/."""
    if is_hdf(path):
        return open_granule(path, layer)
    try:
        raster: AbstractContextManager[Any] = _open_layer(path, layer)
    except RasterioIOError as error:
        raise InputError(f"Cannot read {path} as a raster: {error}") from None
    return raster


def _open_layer(path: str, layer: str | None) -> DatasetReader:
    with rasterio.open(path) as file:
        listed = {} if file.count else file.tags(ns="SUBDATASETS")
        names = [name for key, name in listed.items() if key.endswith("_NAME")]
        layers = {name.rpartition(":")[2].lstrip("/"): name for name in names}
        if file.count and (only := file.tags(1).get("NETCDF_VARNAME")):
            layers = {only: path}
    # A variable in a group may go without the group's name.
    found = [name for name in layers if layer in (None, name, name.rpartition("/")[2])]
    found = [layer] if layer in layers else found
    if layers and len(found) != 1:
        raise InputError(f"Set `layer` to one of the layers of {path}: {listing(layers, 30)}.")
    raster = rasterio.open(layers[found[0]] if layers else path)
    if raster.transform.is_identity:
        raster.close()
        raise InputError(f"{path} is not georeferenced. Warp it to a regular grid on a map.")
    return raster


def _refuse_cut_short(path: str) -> None:
    try:
        check_raster(path)
    except DamageError as error:
        raise InputError(f"{path} is damaged: {error}. Get it again.") from None


@dataclass(frozen=True)
class _Stored:
    """A window of a band as it lies in the file, and what the file says about it."""

    values: NDArray[Any]
    gaps: Bools
    declares_gaps: bool
    packing: tuple[float, float]


def _stored(path: str, layer: str | None, band: int, window: Window) -> _Stored:
    # HDF4 allows no handle that stays open.
    handle = open_raster(path, layer) if is_hdf(path) else None
    try:
        with (
            # GDAL's quick way through a PNG does not notice that the file ends early.
            rasterio.Env(GDAL_PNG_WHOLE_IMAGE_OPTIM=False),
            handle or nullcontext(opened(path, open_raster, layer)) as raster,
        ):
            return _read_stored(raster, band, window)
    except RasterioIOError as error:
        raise InputError(f"{path} is damaged: {error.__cause__ or error}") from None


def _read_stored(raster: Any, band: int, window: Window) -> _Stored:
    values, nodata = raster.read(band, window=window), raster.nodatavals[band - 1]
    packing = raster.scales[band - 1], raster.offsets[band - 1]
    gaps = np.zeros(values.shape, bool)

    # GDAL heeds only one of a mask, a marker and alpha, and alpha only in 8 or 16 bits.
    masks = [raster.read(n, window=window) for n in _alphas(raster) if n != band]
    flags = raster.mask_flag_enums[band - 1]
    has_mask = bool(masks) or MaskFlags.per_dataset in flags
    if flags and MaskFlags.all_valid not in flags:
        masks.append(raster.read_masks(band, window=window))
    for mask in masks:
        gaps |= ~(mask > 0)

    # It also heeds only one marker of a NetCDF file, and none once that has become a GeoTIFF.
    tags = raster.tags(band) if raster.driver == "netCDF" or nodata is None else {}
    markers = _numbers(tags, "_FillValue") + _numbers(tags, "missing_value")
    markers += [] if nodata is None else [nodata]
    for marker in markers:
        gaps |= values == marker
    # Writers disagree on whether the limits of packed values are packed too.
    if raster.driver == "netCDF" and packing == (1, 0):
        gaps |= values < max(_numbers(tags, "valid_min"), default=-math.inf)
        gaps |= values > min(_numbers(tags, "valid_max"), default=math.inf)

    # Some writers declare NaN whatever the file holds. In a photograph, 255 is white.
    is_photograph = ColorInterp.red in raster.colorinterp and values.dtype == np.uint8
    declares = has_mask or is_photograph or not all(map(math.isnan, markers))
    return _Stored(values, gaps, declares, packing)


def _numbers(tags: dict[str, str], name: str) -> list[float]:
    """GDAL writes an attribute of several as {1,2}."""
    with suppress(KeyError, ValueError):
        return [float(each) for each in tags[name].strip("{}").split(",")]
    return []


def _alphas(raster: Any) -> list[int]:
    roles = enumerate(raster.colorinterp, 1)
    return [band for band, role in roles if role == ColorInterp.alpha and raster.count > 1]


def _undeclared_gaps(stored: NDArray[Any], declared: bool, source: Source) -> Bools:
    markers = _CERTAIN if stored.dtype.kind != "u" else []
    if stored.dtype.kind in "iu" and stored.itemsize > 1 and not declared:
        markers = [*markers, np.iinfo(stored.dtype).max]
    gaps = np.zeros(stored.shape, bool)
    for marker in markers:
        if not _is_named(marker, source):
            gaps |= stored == marker
    return gaps


def _refuse_doubtful(values: NDArray[Any], stored_as: str, path: str, source: Source) -> None:
    """For a file that declares no marker. `values` are NaN where there is surely no data."""
    if isinstance(source, Mask) and source.values is not None:
        # Land without data is as habitable as land with an unlisted value.
        return
    extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    for marker in _DOUBTFUL_BYTES.get(stored_as, _DOUBTFUL):
        if marker in extremes and not _is_named(marker, source):
            low, high = (min(extremes[0], 0), max(extremes[1], 0))
            if limits := _DOUBTFUL_BYTES.get(stored_as):
                low, high = min(*limits, 0), max(limits)
            raise InputError(
                f"{path} holds {marker} and declares no nodata value. If that marks missing data, "
                f"set `nodata: {marker}`. If it is a value, set `valid` to the range of all, "
                f"as in `valid: [{np.floor(low):.0f}, {np.ceil(high):.0f}]`."
            )


def _is_named(marker: float, source: Source) -> bool:
    """A value that the config lists as a class, or as masked, is data."""
    classes = getattr(source, "classes", None) or {}
    named = chain(getattr(source, "values", None) or [], *classes.values())
    return str(marker) in (comparable(str(value)) for value in named)
