"""QGIS styles. One beside a grid, under the grid's name, is applied when the grid is opened."""

import math
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio

from censusgrid.bundle.texts import TEMPLATES

_EMPTY = "#f2f2f2"
# Eight steps of matplotlib's magma, which keep their order for colour-blind readers.
_COLOURS = "#fcecae #febb81 #fb8761 #e55064 #b5367a #812581 #4f127b #1c1044".split()  # noqa: SIM905
_SAMPLE_EDGE = 1000


def style(grids: Iterable[Path], unit: str) -> str:
    """Round classes that suit all these grids, which are of one resolution."""
    limits = _limits(max(map(_high_value, grids)))
    labels = [f"{low:,.12g} to {high:,.12g}" for low, high in pairwise(limits)]
    labels = [f"up to {limits[0]:,.12g}", *labels, f"over {limits[-1]:,.12g} {unit} per cell"]
    classes = [(0, _EMPTY, "0"), *zip([*limits, "inf"], _COLOURS, labels, strict=True)]
    return TEMPLATES.get_template("style.qml.j2").render(classes=classes, top=limits[-1])


def _high_value(path: Path) -> float:
    with rasterio.open(path) as grid:
        sample = grid.read(1, out_shape=tuple(min(edge, _SAMPLE_EDGE) for edge in grid.shape))
    return float(np.quantile(sample[sample > 0], 0.995)) if (sample > 0).any() else 1.0


def _limits(high: float) -> list[float]:
    """The last of 1, 3, 10, 30 and so on that `high` reaches, and those before it."""
    last = math.floor(2 * math.log10(high))
    steps = range(last - len(_COLOURS) + 2, last + 1)
    return [float(f"{1 + 2 * (step % 2)}e{step // 2}") for step in steps]
