"""Layers: what a kind of covariate supplies, and the finished ones of a year, read together."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
import rasterio

from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Frame
from censusgrid.io.geotiff import read_frame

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

    @property
    def is_tally(self) -> bool:
        return self.nature in ("points", "lines")


class Stack:
    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = list(paths)
        self.layers: dict[str, Layer] = {}
        self._bands: dict[str, tuple[str | Path, int]] = {}
        for path in self.paths:
            with rasterio.open(path) as raster:
                for band, fields in enumerate(json.loads(raster.tags()["layers"]), 1):
                    self.layers[fields["name"]] = Layer(**fields)
                    self._bands[fields["name"]] = path, band

    def read(self, frame: Frame, names: Sequence[str]) -> Floats:
        """float32 layers on a frame of finest cells; NaN outside the study area."""
        parts: list[Floats] = [np.empty((0, *frame.shape), np.float32)]
        for path, bands in groupby((self._bands[name] for name in names), lambda each: each[0]):
            parts.append(read_frame(path, frame, [band for _, band in bands]))
        return np.concatenate(parts)


def shared_layers(stacks: Sequence[Stack]) -> list[str]:
    """The layers that every year has and that vary, in an order that the config's does not sway."""
    return sorted(
        name
        for name in stacks[0].layers
        if all(name in stack.layers for stack in stacks)
        and any(stack.layers[name].deviation > 0 for stack in stacks)
    )
