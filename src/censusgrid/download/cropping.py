"""The study's window of a remote raster, of which only the bytes that are read travel."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window, subdivide, union

from censusgrid.config.downloads import digest
from censusgrid.download.area import Area, projected_box
from censusgrid.download.cache import Cache, Entry, Record
from censusgrid.download.files import Remote, at_hand, is_outdated, obtain
from censusgrid.download.web import FetchError, Link, Version, get_range
from censusgrid.io.geotiff import bounded_cache, failing_as_write, writing

_BLOCK = 256
_MARGIN_PIXELS = 2
_BLOCK_BYTES = 2**18
_KEPT_BLOCKS = 64


def window_key(remote: Remote, area: Area) -> str:
    return f"windows/{digest(remote.key(), remote.member, area.hulls())}"


def obtain_window(remote: Remote, area: Area, cache: Cache) -> Entry:
    """An empty file if the raster misses the study."""

    def make(path: Path) -> Record:
        if remote.ranges and not at_hand(remote, cache):
            try:
                with _open_in_place(remote.link) as (raster, version):
                    _crop(raster, area, path)
                return Record.of(path, remote.link.url, version, window=True)
            except _NoRangesError:
                pass
        whole = obtain(remote, cache)
        try:
            with rasterio.open(
                _raster_in(whole.path, remote.member or "[!.]*.tif"), driver="GTiff"
            ) as raster:
                _crop(raster, area, path)
        except (RasterioError, zipfile.BadZipFile):
            cache.discard(whole)
            raise FetchError(f"{remote.link} gave no readable GeoTIFF.") from None
        version = whole.record.version or Version(whole.record.bytes)
        return Record.of(path, whole.record.url, version, window=True)

    key, name = window_key(remote, area), f"{Path(remote.name).stem}.tif"
    try:
        with bounded_cache():
            return cache.get(key, name, make, outdated=partial(is_outdated, remote, cache))
    except RasterioError as error:
        raise FetchError(f"{remote.link} gave no readable GeoTIFF: {error}") from None


def _raster_in(path: Path, pattern: str) -> str:
    """A zip is read where it lies, since a global raster unpacks to many gigabytes."""
    if not zipfile.is_zipfile(path):
        return str(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if Path(name.lower()).match(pattern.lower())]
    if len(names) != 1:
        raise FetchError(f"{path} holds {len(names)} files that match {pattern}, not one.")
    return f"/vsizip/{{{path.absolute()}}}/{names[0]}"


def _crop(raster: rasterio.DatasetReader, area: Area, path: Path) -> None:
    if not (parts := _windows(raster, area)):
        path.touch()
        return
    window = union(*parts)
    strips = [strip for part in parts for strip in subdivide(part, _BLOCK, part.width)]
    profile = {key: raster.profile[key] for key in ("count", "dtype", "crs", "nodata")}
    profile |= {"width": window.width, "height": window.height}
    profile |= {"transform": raster.window_transform(window), "bigtiff": "if_safer"}
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "compress": "zstd"}
    masked = MaskFlags.per_dataset in raster.mask_flag_enums[0]
    with writing(path, zstd_level=1, sparse_ok=True, **profile, **layout) as target:
        target.scales, target.offsets = raster.scales, raster.offsets
        # From top to bottom, since going back in a zip means inflating it anew.
        for strip in sorted(strips, key=lambda each: each.row_off):
            column, row = strip.col_off - window.col_off, strip.row_off - window.row_off
            place = Window(column, row, strip.width, strip.height)
            values = raster.read(window=strip)
            mask = raster.dataset_mask(window=strip) if masked else None
            with failing_as_write(path):
                target.write(values, window=place)
                if masked:
                    target.write_mask(mask, window=place)


def _windows(raster: rasterio.DatasetReader, area: Area) -> list[Window]:
    parts = []
    for box in area.hulls():
        left, bottom, right, top = projected_box(box, raster.crs.to_wkt())
        if not math.isfinite(left + bottom + right + top):
            continue
        corners = (~raster.transform @ corner for corner in [(left, top), (right, bottom)])
        columns, rows = (sorted(pair) for pair in zip(*corners, strict=True))
        starts = [max(math.floor(each[0]) - _MARGIN_PIXELS, 0) for each in (columns, rows)]
        stops = [
            min(math.ceil(each[1]) + _MARGIN_PIXELS, size)
            for each, size in [(columns, raster.width), (rows, raster.height)]
        ]
        if starts[0] < stops[0] and starts[1] < stops[1]:
            parts.append(Window.from_slices((starts[1], stops[1]), (starts[0], stops[0])))
    return parts


class _NoRangesError(FetchError):
    """The server sends only whole files."""


class _Blocks:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.version = Version()
        self.failure: FetchError | None = None
        self.get = lru_cache(_KEPT_BLOCKS)(self._get)

    def _get(self, index: int) -> bytes:
        data, version = get_range(self._link, index * _BLOCK_BYTES, (index + 1) * _BLOCK_BYTES)
        if data is None:
            raise _NoRangesError(f"{self._link} does not send parts of files.")
        if self.version not in (Version(), version):
            raise FetchError(f"{self._link} changed while it was being read.")
        self.version = version
        return data


class _File(io.BytesIO):
    """Only a position: the bytes are in the blocks."""

    def __init__(self, blocks: _Blocks) -> None:
        self._blocks, self._size = blocks, blocks.version.size or 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(offset + [0, self.tell(), self._size][whence])

    def read(self, size: int | None = -1) -> bytes:
        start = self.tell()
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if stop <= start or self._blocks.failure:
            return b""
        indexes = range(start // _BLOCK_BYTES, (stop - 1) // _BLOCK_BYTES + 1)
        try:
            data = b"".join(map(self._blocks.get, indexes))
        except FetchError as error:
            # An exception cannot pass through GDAL.
            self._blocks.failure = error
            return b""
        self.seek(stop)
        return data[start % _BLOCK_BYTES :][: stop - start]


@contextmanager
def _open_in_place(link: Link) -> Iterator[tuple[rasterio.DatasetReader, Version]]:
    blocks, name = _Blocks(link), "remote.tif"
    blocks.get(0)

    def opener(path: str, mode: str = "rb") -> _File:
        if path != name:
            raise FileNotFoundError(path)
        return _File(blocks)

    try:
        with rasterio.open(name, driver="GTiff", opener=opener) as raster:
            yield raster, blocks.version
    except RasterioError:
        if blocks.failure is None:
            raise
    if blocks.failure:
        raise blocks.failure
