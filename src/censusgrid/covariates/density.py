"""`kind: density`."""

import numpy as np
import shapely

from censusgrid.config.covariates import DensityCovariate
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.kernels import convolve, quartic
from censusgrid.covariates.layers import Renderer
from censusgrid.retrieve.features import Features, Geometry


def renderer(spec: DensityCovariate, grid: Grid) -> Renderer:
    kernel = quartic(spec.bandwidth or 0, grid.finest)
    halo = len(kernel) // 2
    wanted: list[Geometry] = [spec.geometry] if spec.geometry else ["points", "lines"]
    features = Features(spec, grid, wanted, undated(spec.field), halo)
    classes, notes = feature_classes(spec, features.values)
    are_points = features.geometry == "points"

    def render(window: int) -> Floats:
        shapes, codes = features.within(window)
        frame = grid.frame(window).padded(halo)
        feature, cell, amount = (_points if are_points else _line_kilometres)(shapes, frame)
        members = (np.isin(codes, each)[feature] for each in classes.values())
        tallies = [sum_by(cell[member], amount[member], frame.cells) for member in members]
        smoothed = convolve(np.reshape(tallies, (-1, *frame.shape)), kernel)
        ground = cell_areas(grid.frame(window))
        # A map that stretches areas stretches lengths by the root of that.
        true_length = 1 if are_points else np.sqrt(ground) * 1000 / grid.finest
        return smoothed * true_length / ground

    notes = features.notes() + notes
    if spec.bandwidth:
        return Renderer(list(classes), "count", 0, render, notes)
    return Renderer(list(classes), "points" if are_points else "lines", 0, render, notes)


def _points(shapes: Shapes, frame: Frame) -> tuple[Ints, Ints, Floats]:
    xy, feature = shapely.get_coordinates(shapes, return_index=True)
    return _binned(feature, _in_cells(xy, frame), np.ones(len(xy)), frame)


def _line_kilometres(shapes: Shapes, frame: Frame) -> tuple[Ints, Ints, Floats]:
    """Exact lengths: every segment is split where it crosses a cell's edge."""
    lines, feature = shapely.get_parts(shapes, return_index=True)
    xy, line = shapely.get_coordinates(lines, return_index=True)
    vertices, joined = _in_cells(xy, frame), line[1:] == line[:-1]
    start, step = vertices[:-1][joined], np.diff(vertices, axis=0)[joined]

    whole = np.arange(len(start))
    segments, positions = [whole, whole], [np.zeros(len(start)), np.ones(len(start))]
    for axis, edges in enumerate(frame.shape):
        ends = start[:, axis], start[:, axis] + step[:, axis]
        first = (np.floor(np.minimum(*ends)) + 1).clip(0)
        crossings = (np.ceil(np.maximum(*ends)).clip(max=edges + 1) - first).clip(0).astype(int)
        segment = np.repeat(whole, crossings)
        nth = np.arange(len(segment)) - np.repeat(np.cumsum(crossings) - crossings, crossings)
        segments.append(segment)
        positions.append((first[segment] + nth - start[segment, axis]) / step[segment, axis])
    segment, position = np.concatenate(segments), np.concatenate(positions)
    order = np.lexsort((position, segment))
    segment, position = segment[order], position[order]

    inner = segment[1:] == segment[:-1]
    segment, span = segment[1:][inner], np.diff(position)[inner]
    middle = start[segment] + step[segment] * (position[:-1][inner] + span / 2)[:, None]
    kilometres = np.hypot(*step.T)[segment] * span * frame.size / 1000
    return _binned(feature[line[1:][joined]][segment], middle, kilometres, frame)


def _in_cells(xy: Floats, frame: Frame) -> Floats:
    return np.stack([frame.top - xy[:, 1], xy[:, 0] - frame.left], axis=1) / frame.size


def _binned(
    feature: Ints, place: Floats, amount: Floats, frame: Frame
) -> tuple[Ints, Ints, Floats]:
    inside = ((place >= 0) & (place < frame.shape)).all(axis=1)
    row, column = place[inside].astype(np.intp).T
    return feature[inside], row * frame.columns + column, amount[inside]
