"""QGIS styles. One beside a grid, under the grid's name, is applied when the grid is opened."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio

from censusgrid.bundle.texts import TEMPLATES
from censusgrid.core.arrays import Floats
from censusgrid.report.scales import density_scale

_SAMPLE_EDGE = 1000


def style(grids: Iterable[Path], unit: str) -> str:
    """In the report's colours, with classes that suit all these grids of one resolution."""
    scale = density_scale(f"{unit} per cell", np.concatenate(list(map(_sample, grids))))
    edges = scale.labels()
    labels = [f"up to {edges[0]}", *map(" to ".join, pairwise(edges))]
    labels.append(f"over {edges[-1]} {scale.title}")
    classes = [
        (0, scale.grey, "0"),
        *zip([*scale.edges, "inf"], scale.colours, labels, strict=True),
    ]
    return TEMPLATES.get_template("style.qml.j2").render(classes=classes, top=scale.edges[-1])


def _sample(path: Path) -> Floats:
    with rasterio.open(path) as grid:
        shape = tuple(min(edge, _SAMPLE_EDGE) for edge in grid.shape)
        return grid.read(1, out_shape=shape).ravel()
