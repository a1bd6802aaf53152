"""Layers: what a kind of covariate supplies, and the finished ones of a year, read together."""

import base64
import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import rasterio

from censusgrid.core.arrays import Bools, Floats, Ints
from censusgrid.core.files import replacing
from censusgrid.core.grid import Frame, Grid
from censusgrid.io import geotiff

_MAX_BLOCKS = 400_000

Nature = Literal["level", "count", "share", "points", "lines"]
"""`points` and `lines` are raw tallies, which a method must smooth before it learns from them."""


@dataclass(frozen=True)
class Renderer:
    names: list[str]
    """One per layer; "" for a covariate's only layer."""
    nature: Nature
    source_metres: float
    """The size of the source's pixels; 0 for vectors."""
    render: Callable[[int], Floats]
    """A window's layers, NaN where the source has no data."""
    notes: list[str] = field(default_factory=list)
    blank: float | None = None
    """Of vectors, the value far from any feature. A study that has no other is a mistake."""


@dataclass(frozen=True)
class Layer:
    """One band of a finished covariate, with statistics over the study area."""

    name: str
    nature: Nature
    source_metres: float
    mean: float
    deviation: float
    minimum: float
    maximum: float
    nonzero_share: float
    gap_share: float = 0.0
    """Of the cells, where the source had no data."""

    @property
    def is_tally(self) -> bool:
        return self.nature in ("points", "lines")


class Layers(Protocol):
    """The layers of one covariate, in a GeoTIFF or in memory."""

    def writing(self, grid: Grid, bands: int) -> AbstractContextManager[Callable[..., None]]:
        """Gives a function that takes a frame and its values. `describe` follows the last."""

    def describe(self, layers: list[Layer], gaps: Bools | None) -> None: ...

    def gaps(self) -> Bools | None:
        """Per one of the `Blocks`, whether it took values from elsewhere. None if no cell did."""

    def layers(self) -> list[Layer]: ...

    def read(self, frame: Frame, bands: list[int]) -> Floats:
        """float32, and NaN outside the study area. Bands count from 1."""


class LayersInFile:
    def __init__(self, path: str | Path) -> None:
        self.path = path

    @contextmanager
    def writing(self, grid: Grid, bands: int) -> Iterator[Callable[..., None]]:
        with (
            geotiff.bounded_cache(),
            replacing(self.path) as draft,
            geotiff.create(draft, grid.extent(), bands, grid.window_cells) as self._raster,
        ):
            yield partial(geotiff.write_frame, self._raster)

    def describe(self, layers: list[Layer], gaps: Bools | None) -> None:
        self._raster.descriptions = [layer.name for layer in layers]
        self._raster.update_tags(
            layers=json.dumps(list(map(asdict, layers))), gap_share=layers[0].gap_share
        )
        if gaps is not None:
            self._raster.update_tags(gaps=base64.b64encode(zlib.compress(gaps.tobytes())).decode())

    def gaps(self) -> Bools | None:
        with rasterio.open(self.path) as raster:
            text = raster.tags().get("gaps")
        return np.frombuffer(zlib.decompress(base64.b64decode(text)), bool) if text else None

    def layers(self) -> list[Layer]:
        with rasterio.open(self.path) as raster:
            return [Layer(**fields) for fields in json.loads(raster.tags()["layers"])]

    def read(self, frame: Frame, bands: list[int]) -> Floats:
        return geotiff.read_frame(self.path, frame, bands)


class LayersInMemory:
    """By window, so that they cost what the land does and not its bounding box."""

    def __init__(self) -> None:
        self._windows: list[tuple[Frame, Floats]] = []

    @contextmanager
    def writing(self, grid: Grid, bands: int) -> Iterator[Callable[..., None]]:
        yield lambda frame, values: self._windows.append((frame, values.astype(np.float32)))

    def describe(self, layers: list[Layer], gaps: Bools | None) -> None:
        self._layers, self._gaps = layers, gaps

    def gaps(self) -> Bools | None:
        return self._gaps

    def layers(self) -> list[Layer]:
        return self._layers

    def read(self, frame: Frame, bands: list[int]) -> Floats:
        found = np.full((len(bands), *frame.shape), np.nan, np.float32)
        for held, values in self._windows:
            found[:, *frame.overlap(held)] = values[np.subtract(bands, 1), *held.overlap(frame)]
        return found


class Blocks:
    """A bounded number of squares that cover a study. In a small study, a block is a cell."""

    def __init__(self, extent: Frame) -> None:
        self._extent = extent
        self._edge = math.ceil(math.sqrt(extent.cells / _MAX_BLOCKS))
        self.shape = tuple(math.ceil(cells / self._edge) for cells in extent.shape)
        self.count = math.prod(self.shape)

    def of(self, frame: Frame) -> Ints:
        """The block of each cell."""
        rows, columns = (
            np.arange(span.start, span.stop) // self._edge for span in self._extent.overlap(frame)
        )
        return rows[:, None] * self.shape[1] + columns

    def at(self, x: Floats, y: Floats) -> Ints:
        metres = self._edge * self._extent.size
        row, column = (self._extent.top - y) // metres, (x - self._extent.left) // metres
        return (row * self.shape[1] + column).astype(int)


class Stack:
    def __init__(self, covariates: Iterable[Layers | str | Path]) -> None:
        self.paths = list(covariates)
        self.layers: dict[str, Layer] = {}
        self._bands: dict[str, tuple[Layers, int]] = {}
        for each in self.paths:
            covariate = LayersInFile(each) if isinstance(each, str | Path) else each
            for band, layer in enumerate(covariate.layers(), 1):
                self.layers[layer.name], self._bands[layer.name] = layer, (covariate, band)

    def gaps(self, name: str) -> Bools | None:
        return self._bands[name][0].gaps()

    def read(self, frame: Frame, names: Sequence[str]) -> Floats:
        """float32 layers on a frame of finest cells; NaN outside the study area."""
        parts: list[Floats] = [np.empty((0, *frame.shape), np.float32)]
        for covariate, bands in groupby((self._bands[name] for name in names), itemgetter(0)):
            parts.append(covariate.read(frame, [band for _, band in bands]))
        return np.concatenate(parts)


def shared_layers(stacks: Sequence[Stack]) -> list[str]:
    """The layers that every year has and that vary, in an order that the config's does not sway."""
    return sorted(
        name
        for name in stacks[0].layers
        if all(name in stack.layers for stack in stacks)
        and any(stack.layers[name].deviation > 0 for stack in stacks)
    )
