"""The kinds of covariate that read polygons: classes and buildings."""

import math
from collections import Counter
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from censusgrid.config.covariates import BuildingsCovariate, ClassesCovariate
from censusgrid.core.arrays import Floats, ratio, sum_by
from censusgrid.core.coverage import Shapes, coverage
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.kernels import binned, in_cells
from censusgrid.covariates.stack import Renderer
from censusgrid.errors import InputError, listing
from censusgrid.io.features import Features
from censusgrid.io.labels import as_text, column

# Footprints reach a window whole up to this size, so that all windows agree on their centres.
_LARGEST_METRES = 2000
_TALLEST_METRES = 1000


def draw_classes(spec: ClassesCovariate, grid: Grid) -> Renderer:
    features = Features(spec, grid, ["polygons"], spec.field)
    classes, notes = feature_classes(spec, features.values)

    def render(window: int) -> Floats:
        shapes, codes = features.within(window)
        frame = grid.frame(window)
        return np.stack([_share(shapes[np.isin(codes, each)], frame) for each in classes.values()])

    return Renderer(list(classes), "share", 0, render, features.notes() + notes, blank=0)


def _share(polygons: Shapes, frame: Frame) -> Floats:
    # The union counts ground that two polygons claim once.
    _, cell, share = coverage([shapely.disjoint_subset_union_all(polygons)], frame)
    return sum_by(cell, share, frame.cells).reshape(frame.shape)


def draw_buildings(spec: BuildingsCovariate, grid: Grid) -> Renderer:
    names, stated = spec.layer_names(), _Heights(spec)
    halo = math.ceil(_LARGEST_METRES / grid.finest)
    footprints = Features(spec, grid, ["polygons"], stated.decimetres, halo)
    heights: Floats = np.zeros(len(footprints.values))
    notes = footprints.notes()
    if {"height", "volume"} & set(names):
        heights, remarks = stated.metres(footprints.values)
        notes += remarks

    def render(window: int) -> Floats:
        shapes, codes = footprints.within(window)
        frame = grid.frame(window)
        true_area = cell_areas(frame) * 1e6 / frame.size**2
        area, volume = _spread(shapes, heights[codes], frame) * true_area
        centres = in_cells(shapely.get_coordinates(shapely.centroid(shapes)), frame)
        count = binned(centres, np.ones(len(centres)), frame)
        layers = {"count": count, "area": area, "height": ratio(volume, area), "volume": volume}
        return np.stack([layers[name] for name in names])

    return Renderer(names, "count", 0, render, notes, blank=0)


class _Heights:
    """Gives footprints their values, and keeps count of them for the median."""

    def __init__(self, spec: BuildingsCovariate) -> None:
        self._spec = spec
        self._tally: Counter[int] = Counter()

    def metres(self, values: Iterable[str]) -> tuple[Floats, list[str]]:
        """The height for each value of `decimetres`, and notes on the unknown ones."""
        known = {height: number for height, number in sorted(self._tally.items()) if height}
        if not known:
            columns = listing(filter(None, [self._spec.height, self._spec.floors]))
            raise InputError(f"{listing(self._spec.path)} has no positive number in {columns}.")
        median = np.quantile(list(known), 0.5, weights=list(known.values()), method="inverted_cdf")
        default = self._spec.default_height or median / 10
        metres = np.array([int(text) / 10 or default for text in values])
        unknown, total = self._tally[0], self._tally.total()
        note = f"{unknown:,} of {total:,} buildings have no height and took {default:g} m"
        return metres, [note] * bool(unknown)

    def decimetres(self, batch: gpd.GeoDataFrame) -> pd.Series:
        """Whole numbers, and 0 where the height is unknown."""
        spec, metres = self._spec, pd.Series(np.nan, batch.index)
        for name, factor in (spec.height, 1), (spec.floors, spec.floor_height):
            if name is not None:
                stated = factor * _numbers(column(batch, name, batch.attrs["source"]))
                metres = metres.fillna(stated.where(stated.between(0.1, _TALLEST_METRES)))
        decimetres = (10 * metres).round().fillna(0).astype(int)
        self._tally.update(decimetres.value_counts().to_dict())
        return decimetres


def _numbers(cells: pd.Series) -> pd.Series:
    """OpenStreetMap keeps them as text, such as "12 m" or "7,5"."""
    if not pd.api.types.is_numeric_dtype(cells):
        cells = as_text(cells).str.removesuffix("m").str.replace(",", ".").str.strip()
    return pd.to_numeric(cells, errors="coerce").astype(float)


def _spread(shapes: Shapes, heights: Floats, frame: Frame) -> list[Floats]:
    """Area and volume per cell. Most footprints lie in one cell and need no cutting."""
    bounds = shapely.bounds(shapes)
    corner, opposite = in_cells(bounds[:, :2], frame), in_cells(bounds[:, 2:], frame)
    whole = (np.floor(corner) == np.floor(opposite)).all(axis=1)
    part, cell, share = coverage(shapes[~whole], frame)
    return [
        binned(corner[whole], shapely.area(shapes[whole]) * factor[whole], frame)
        + sum_by(cell, share * frame.size**2 * factor[~whole][part], frame.cells).reshape(
            frame.shape
        )
        for factor in (np.ones(len(shapes)), heights)
    ]
