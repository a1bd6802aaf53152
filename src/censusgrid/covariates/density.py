"""`kind: density`."""

import math

import geopandas as gpd
import numpy as np
import shapely

from censusgrid.config.covariates import Classified, DensityCovariate
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.kernels import convolve, quartic
from censusgrid.covariates.layers import Renderer
from censusgrid.covariates.merging import merged
from censusgrid.covariates.places import binned, in_cells
from censusgrid.covariates.segments import segments
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.features import Features, Geometry

# Whether a feature is a repeat depends on its neighbours, and on theirs.
_MERGE_REACH = 10


def renderer(spec: DensityCovariate, grid: Grid, held: gpd.GeoDataFrame | None = None) -> Renderer:
    kernel = quartic(spec.bandwidth or 0, grid.finest)
    halo = len(kernel) // 2
    margin = math.ceil(_MERGE_REACH * spec.same_within / grid.finest) if spec.merge else 0
    wanted: list[Geometry] = [spec.geometry] if spec.geometry else ["points", "lines"]
    sources, notes = [], []
    parts: list[Classified] = [spec, *spec.merge]
    for part in parts:
        features = Features(
            part,
            grid,
            wanted,
            undated(part.field),
            halo + margin,
            held=held if part is spec else None,
        )
        classes, remarks = feature_classes(part, features.values)
        sources.append((features, classes))
        wanted = [features.geometry]
        notes += features.notes() + remarks
    names = list(dict.fromkeys(name for _, classes in sources for name in classes))
    if "" in names and len(names) > 1:
        raise InputError(
            f"Some sources of {listing(undated(spec.path))} have classes and some have none. "
            "Give each source under `merge` a `field` and `classes` of its own, or give none any."
        )
    are_points = wanted == ["points"]

    def render(window: int) -> Floats:
        found = [(*features.within(window), classes) for features, classes in sources]
        frame, tallies = grid.frame(window).padded(halo), []
        for name in names:
            members = [shapes[np.isin(codes, of.get(name, []))] for shapes, codes, of in found]
            shapes = merged(members, are_points, spec.same_within)
            tallies.append((_points if are_points else _line_kilometres)(shapes, frame))
        smoothed = convolve(np.stack(tallies), kernel)
        ground = cell_areas(grid.frame(window))
        # A map that stretches areas stretches lengths by the root of that.
        true_length = 1 if are_points else np.sqrt(ground) * 1000 / grid.finest
        return smoothed * true_length / ground

    if spec.bandwidth:
        return Renderer(names, "count", 0, render, notes, blank=0)
    return Renderer(names, "points" if are_points else "lines", 0, render, notes, blank=0)


def _points(shapes: Shapes, frame: Frame) -> Floats:
    xy = shapely.get_coordinates(shapes)
    return binned(in_cells(xy, frame), np.ones(len(xy)), frame)


def _line_kilometres(shapes: Shapes, frame: Frame) -> Floats:
    """Exact lengths: every segment is split where it crosses a cell's edge."""
    start, end = (in_cells(xy, frame) for xy in segments(shapes).swapaxes(0, 1))
    step = end - start

    whole = np.arange(len(start))
    owners, positions = [whole, whole], [np.zeros(len(start)), np.ones(len(start))]
    for axis, edges in enumerate(frame.shape):
        ends = start[:, axis], start[:, axis] + step[:, axis]
        first = (np.floor(np.minimum(*ends)) + 1).clip(0)
        crossings = (np.ceil(np.maximum(*ends)).clip(max=edges + 1) - first).clip(0).astype(int)
        segment = np.repeat(whole, crossings)
        nth = np.arange(len(segment)) - np.repeat(np.cumsum(crossings) - crossings, crossings)
        owners.append(segment)
        positions.append((first[segment] + nth - start[segment, axis]) / step[segment, axis])
    segment, position = np.concatenate(owners), np.concatenate(positions)
    order = np.lexsort((position, segment))
    segment, position = segment[order], position[order]

    inner = segment[1:] == segment[:-1]
    segment, span = segment[1:][inner], np.diff(position)[inner]
    middle = start[segment] + step[segment] * (position[:-1][inner] + span / 2)[:, None]
    kilometres = np.hypot(*step.T)[segment] * span * frame.size / 1000
    return binned(middle, kilometres, frame)
