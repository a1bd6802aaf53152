"""Named arrays per window: one compressed file per tile, read one array at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import zstandard
from numpy.typing import NDArray

from censusgrid.core.arrays import Arrays, Floats, Ints, sum_by
from censusgrid.core.files import replacing
from censusgrid.core.threads import Lazy

Windowed = Mapping[int, Arrays]


def write_store(windows: Lazy[int, Arrays], path: str | Path, threads: int = 1) -> None:
    packed = windows.then(lambda arrays: [_pack(*named) for named in arrays.items()])
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        for window, members in packed.stream(threads):
            for name, layout, data in members:
                entry = ZipInfo(f"{window}/{name}")
                entry.comment = layout
                archive.writestr(entry, data)


def open_store(paths: Iterable[str | Path]) -> Windowed:
    """The windows of several tiles as one mapping."""
    windows: dict[int, _StoredArrays] = {}
    for path in paths:
        archive = ZipFile(path)
        for entry in archive.infolist():
            window, _, name = entry.filename.partition("/")
            windows.setdefault(int(window), _StoredArrays(archive)).entries[name] = entry
    return dict(sorted(windows.items()))


def subtotals(name: str, group: Ints, values: Floats) -> Arrays:
    """One window's part of sums over units or zones, for `gather`."""
    present = np.flatnonzero(np.bincount(group))
    return {f"{name}.groups": present, f"{name}.sums": sum_by(group, values)[present]}


def gather(windows: Iterable[Arrays], name: str, groups: int) -> Floats:
    """Add up `subtotals`. Window order fixes the rounding, whatever the tiling."""
    parts = [(arrays[f"{name}.groups"], arrays[f"{name}.sums"]) for arrays in windows]
    group, sums = (np.concatenate(column) for column in zip(*parts, strict=True))
    return sum_by(group, sums, groups)


def _pack(name: str, array: NDArray[Any]) -> tuple[str, bytes, bytes]:
    # Like bytes of neighbouring numbers compress far better than whole numbers do.
    planes = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T
    layout = json.dumps([array.dtype.str, array.shape]).encode()
    return name, layout, zstandard.compress(np.ascontiguousarray(planes).data, 1)


class _StoredArrays(Mapping[str, NDArray[Any]]):
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.entries: dict[str, ZipInfo] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        entry = self.entries[name]
        array = np.empty(*reversed(json.loads(entry.comment)))
        planes = np.frombuffer(zstandard.decompress(self.archive.read(entry)), np.uint8)
        numbers = array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize)
        for position, plane in enumerate(planes.reshape(array.itemsize, -1)):
            numbers[:, position] = plane
        return array

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)
