"""The finished covariates of one year, read together."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio

from censusgrid.core.arrays import Floats
from censusgrid.core.geotiff import read_frame
from censusgrid.core.grid import Frame
from censusgrid.covariates.layers import Layer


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
