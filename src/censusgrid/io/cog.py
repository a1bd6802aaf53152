"""Cloud Optimized GeoTIFFs on the study's lattice, whose cost follows the land.

GDAL's COG driver visits every cell of the bounding box, which takes minutes for a country with
distant islands. So GDAL writes each overview as a sparse TIFF, and their blocks are joined here.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from censusgrid.core.files import scratch_beside
from censusgrid.core.grid import Grid
from censusgrid.io import geotiff
from censusgrid.io.geotiff import failing_as_write, stored_blocks, writing

_Directory = dict[int, NDArray[Any]]
"""The values of a TIFF image's fields, by their number."""

_SUBFILE_TYPE, _BLOCK_OFFSETS, _BLOCK_SIZES, _GDAL_NODATA = 254, 324, 325, 42113
_FIRST_GEOTIFF_FIELD = 33550
_FIELD_TYPES = {2: "|S1", 3: "<u2", 4: "<u4", 12: "<f8", 16: "<u8"}
_TYPE_CODES = {name: code for code, name in _FIELD_TYPES.items()}
_LAYOUT = (
    b"GDAL_STRUCTURAL_METADATA_SIZE=000140 bytes\nLAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\n"
    b"BLOCK_LEADER=SIZE_AS_UINT4\nBLOCK_TRAILER=LAST_4_BYTES_REPEATED\n"
    b"KNOWN_INCOMPATIBLE_EDITION=NO\n \0"
)
# Only a larger file is a BigTIFF, which some programs cannot read.
_CLASSIC_BYTES = 4e9
# A tool that resamples a grid copies its tags, so the stamp names the resolution.
_STAMP = "censusgrid at {} m"


@contextmanager
def writing_cog(
    path: Path,
    grid: Grid,
    resolution: int,
    bands: Sequence[str],
    tags: Mapping[str, object],
    threads: int = 1,
    dtype: str = "float32",
    nodata: float = np.nan,
    overviews: str = "average",
) -> Iterator[DatasetWriter]:
    """A raster for `geotiff.write_frame`. `path` should be a draft, as from `files.replacing`."""
    extent = grid.extent(resolution)
    # A block holds every band, so many bands need smaller blocks.
    block = 512 if len(bands) <= 4 else 128
    profile = geotiff.sparse_profile(extent, len(bands), block, dtype, nodata)
    profile |= {"compress": "deflate", "zlevel": 1, "num_threads": threads, "interleave": "pixel"}
    profile |= {"bigtiff": "yes", "endianness": "little"}
    with geotiff.bounded_cache(), ExitStack() as stack:
        levels = [stack.enter_context(scratch_beside(path, "level0"))]
        with writing(levels[0], **profile) as raster:
            yield raster
            raster.update_tags(**tags, written_by=_STAMP.format(resolution))
            raster.descriptions = tuple(bands)
        while max(profile["width"], profile["height"]) > block:
            profile |= {side: max(profile[side] // 2, 1) for side in ("width", "height")}
            levels.append(stack.enter_context(scratch_beside(path, f"level{len(levels)}")))
            _write_overview(levels[-2], levels[-1], profile, Resampling[overviews])
        _join([stack.enter_context(level.open("rb")) for level in levels], path)


def remove_outdated(folder: Path, current: Sequence[str | Path] = ()) -> None:
    """Remove the grids and tables of cells that censusgrid wrote there, but for `current`."""
    kept = {Path(path).name for path in current}
    for path in list(folder.iterdir()):
        if path.name not in kept and _is_own(path):
            path.unlink()


def _is_own(path: Path) -> bool:
    """Whether the content shows that censusgrid wrote the file, under this name."""
    name = re.fullmatch(r"(?:whole_)?(\d+)m\.tif|cells_(\d+)m\.(?:csv|parquet)", path.name)
    if not name or path.is_symlink():
        return False
    size = name[1] or name[2]
    with suppress(OSError, ValueError):
        if path.suffix == ".tif":
            with rasterio.open(path) as raster:
                return bool(raster.tags().get("written_by") == _STAMP.format(size))
        if path.suffix == ".parquet":
            from pyarrow.parquet import read_schema

            tags = read_schema(path).metadata or {}
            return tags.get(b"written_by") == _STAMP.format(size).encode()
        # A CSV file has no tags, but its header and ids are as telling.
        with path.open(encoding="utf-8", newline="") as table:
            return bool(re.match(rf"id,x,y,lon,lat,.+\nCRS\w+RES{size}mN", table.read(1000)))
    return False


def _write_overview(finer: Path, path: Path, profile: dict[str, Any], how: Resampling) -> None:
    with rasterio.open(finer) as source, writing(path, **profile) as target:
        down, across = np.divide(source.shape, target.shape)
        edge, blocks = profile["blockxsize"], set[tuple[int, int]]()
        for window in stored_blocks(source):
            (top, bottom), (left, right) = window.toranges()
            rows = (int(row / down / edge) for row in (top, bottom - 0.01))
            blocks.update(product(rows, (int(at / across / edge) for at in (left, right - 0.01))))
        for block in sorted(blocks):
            window = target.block_window(1, *block)
            under = Window(*np.multiply(window.flatten(), [across, down] * 2))
            values = source.read(
                window=under, out_shape=(source.count, window.height, window.width), resampling=how
            )
            with failing_as_write(path):
                target.write(values, window=window)


def _join(levels: Sequence[BinaryIO], path: Path) -> None:
    """All directories come first, and then the blocks from the coarsest overview to the finest."""
    directories = [_read_directory(level) for level in levels]
    for overview in directories[1:]:
        for field in set(overview) - {*range(_FIRST_GEOTIFF_FIELD), _GDAL_NODATA}:
            del overview[field]
        overview[_SUBFILE_TYPE] = np.array([1], "<u4")
    word = "Q" if sum(level.seek(0, 2) for level in levels) > _CLASSIC_BYTES else "I"
    sources = [directory[_BLOCK_OFFSETS] for directory in directories]
    for directory, offsets in zip(directories, sources, strict=True):
        directory[_BLOCK_OFFSETS] = np.zeros(len(offsets), f"<{word}")
        directory[_BLOCK_SIZES] = directory[_BLOCK_SIZES].astype("<u4")
    with path.open("wb") as file:
        file.seek(len(_header(directories, word)))
        for level, directory, offsets in list(zip(levels, directories, sources, strict=True))[::-1]:
            for block in np.flatnonzero(directory[_BLOCK_SIZES]):
                level.seek(offsets[block])
                data = level.read(directory[_BLOCK_SIZES][block])
                directory[_BLOCK_OFFSETS][block] = file.tell() + 4
                file.writelines([struct.pack("<I", len(data)), data, data[-4:]])
        file.seek(0)
        file.write(_header(directories, word))


def _read_directory(file: BinaryIO) -> _Directory:
    """Of a little-endian BigTIFF with one image."""
    file.seek(struct.unpack("<8xQ", file.read(16))[0])
    entries = file.read(20 * struct.unpack("<Q", file.read(8))[0])
    directory = {}
    for field, kind, count, data in struct.iter_unpack("<HHQ8s", entries):
        dtype = np.dtype(_FIELD_TYPES[kind])
        if count * dtype.itemsize > len(data):
            file.seek(struct.unpack("<Q", data)[0])
            data = file.read(count * dtype.itemsize)
        directory[field] = np.frombuffer(data, dtype, count)
    return directory


def _header(directories: Sequence[_Directory], word: str) -> bytes:
    """`word` is the `struct` code of an offset: Q in a BigTIFF, or else I."""
    signature, counter = (b"II+\0\x08\0\0\0", "<Q") if word == "Q" else (b"II*\0", "<H")
    offset = struct.Struct(f"<{word}")
    entry = struct.Struct(f"<HH{word}{offset.size}s")
    sizes = [struct.calcsize(counter) + len(d) * entry.size + offset.size for d in directories]
    *starts, end = np.cumsum([len(signature) + offset.size + len(_LAYOUT), *sizes]).tolist()

    # The long lists of blocks go last, so that a reader's first request gets all other fields.
    fields = [(level, field) for level, each in enumerate(directories) for field in each]
    entries, spilled = {}, bytearray()
    for level, field in sorted(fields, key=lambda at: at[1] in (_BLOCK_OFFSETS, _BLOCK_SIZES)):
        values = directories[level][field]
        data = values.tobytes()
        if len(data) > offset.size:
            data, long = offset.pack(end + len(spilled)), data
            spilled += long + bytes(len(long) % 2)
        entries[level, field] = entry.pack(field, _TYPE_CODES[values.dtype.str], len(values), data)

    parts = [signature, offset.pack(starts[0]), _LAYOUT]
    for level, following in enumerate([*starts[1:], 0]):
        listed = [entries[level, field] for field in sorted(directories[level])]
        parts += [struct.pack(counter, len(listed)), *listed, offset.pack(following)]
    return b"".join([*parts, spilled])
