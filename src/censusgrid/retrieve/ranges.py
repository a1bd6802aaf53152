"""A file on a server, of which only the bytes that are read travel.

GDAL's own /vsicurl/ would put signed URLs in its messages, and have its own retries.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import rasterio
from rasterio.errors import RasterioError

from censusgrid.retrieve.web import FetchError, Link, Version, get_range

_BLOCK_BYTES = 2**18
_KEPT_BLOCKS = 64


class NoRangesError(FetchError):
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
            raise NoRangesError(f"{self._link} does not send parts of files.")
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
def open_in_place(link: Link) -> Iterator[tuple[rasterio.DatasetReader, Version]]:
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
