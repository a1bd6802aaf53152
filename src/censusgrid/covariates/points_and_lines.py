"""The kinds `density` and `distance`, from one source or several that overlap."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from censusgrid.config.covariates import Classified, DensityCovariate, DistanceCovariate
from censusgrid.core.arrays import Floats
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import cell_areas
from censusgrid.covariates.classes import feature_classes
from censusgrid.covariates.kernels import binned, convolve, in_cells, quartic
from censusgrid.covariates.stack import Renderer
from censusgrid.errors import InputError, listing
from censusgrid.io.features import Features, Geometry

# Whether a feature is a repeat depends on its neighbours, and on theirs.
_MERGE_REACH = 10
_LEEWAY = math.tan(math.radians(30))
_SHORTEST_METRES = 10


def draw_density(spec: DensityCovariate, grid: Grid) -> Renderer:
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
            part.field,
            halo + margin,
        )
        classes, remarks = feature_classes(part, features.values)
        sources.append((features, classes))
        wanted = [features.geometry]
        notes += features.notes() + remarks
    names = list(dict.fromkeys(name for _, classes in sources for name in classes))
    if "" in names and len(names) > 1:
        raise InputError(
            f"Some sources of {listing(spec.path)} have classes and some have none. "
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


def draw_distance(spec: DistanceCovariate, grid: Grid) -> Renderer:
    wanted: list[Geometry] = [spec.geometry] if spec.geometry else ["points", "lines", "polygons"]
    halo = math.ceil(spec.limit / grid.finest)
    features = Features(spec, grid, wanted, spec.field, halo)
    classes, notes = feature_classes(spec, features.values)

    def render(window: int) -> Floats:
        shapes, codes = features.within(window)
        frame = grid.frame(window)
        rows, columns = np.indices(frame.shape).reshape(2, -1) + 0.5
        centres = shapely.points(frame.left + columns * frame.size, frame.top - rows * frame.size)
        layers = [
            _distances(centres, shapes[np.isin(codes, each)], features.geometry, spec.limit)
            for each in classes.values()
        ]
        return np.reshape(layers, (-1, *frame.shape))

    return Renderer(list(classes), "level", 0, render, features.notes() + notes, blank=spec.limit)


def _distances(centres: Shapes, shapes: Shapes, geometry: Geometry, limit: float) -> Floats:
    metres = np.full(len(centres), limit)
    if geometry == "polygons":
        metres[shapely.STRtree(centres).query(shapes, predicate="intersects")[1]] = 0
        shapes = shapely.boundary(shapes)
    # A tree of segments is much faster to search than one of long lines.
    parts = (
        shapely.get_parts(shapes) if geometry == "points" else shapely.linestrings(segments(shapes))
    )
    outside = np.flatnonzero(metres)
    # With `max_distance` the search lists everything in reach first, which is many times slower.
    (found, _), nearest = shapely.STRtree(parts).query_nearest(
        centres[outside], return_distance=True, all_matches=False
    )
    metres[outside[found]] = nearest.clip(max=limit)
    return metres


def merged(sources: Sequence[Shapes], are_points: bool, metres: float) -> Shapes:
    """All of the first source, and of each later one what those before it lack."""
    kept, lacking = sources[0], _new_points if are_points else _new_stretches
    for later in sources[1:]:
        kept = np.concatenate([kept, lacking(kept, later, metres)])
    return kept


def _new_points(earlier: Shapes, later: Shapes, metres: float) -> Shapes:
    """The closest pairs are matched first. A point stands for only one of another source."""
    earlier, later = shapely.get_parts(earlier), shapely.get_parts(later)
    new, old = shapely.STRtree(earlier).query(later, predicate="dwithin", distance=metres)
    order = np.lexsort((old, new, shapely.distance(later[new], earlier[old])))
    repeats: set[int] = set()
    originals: set[int] = set()
    for repeat, original in zip(new[order].tolist(), old[order].tolist(), strict=True):
        if repeat not in repeats and original not in originals:
            repeats.add(repeat)
            originals.add(original)
    return np.delete(later, list(repeats))


def _new_stretches(earlier: Shapes, later: Shapes, metres: float) -> Shapes:
    """A stretch repeats a line that runs beside it, but not one that it crosses or continues."""
    old, new = segments(earlier), segments(shapely.segmentize(later, max(metres, _SHORTEST_METRES)))
    stretch, segment = shapely.STRtree(shapely.linestrings(old)).query(
        shapely.points(new.mean(axis=1)), predicate="dwithin", distance=metres
    )
    # As complex numbers, one product turns each pair so that the old segment runs along x.
    (start, end), ends = (old[segment] @ [1, 1j]).T, (new[stretch] @ [1, 1j]).T
    first, last = (ends - start) * np.exp(-1j * np.angle(end - start))
    heading, middle, length = last - first, (first + last) / 2, abs(end - start)
    is_parallel = abs(heading.imag) < _LEEWAY * abs(heading.real)
    is_beside = abs(middle.real - length / 2) <= length / 2 + _LEEWAY * abs(middle.imag)
    repeats = stretch[is_parallel & is_beside & (length > 0)]
    return np.asarray(shapely.linestrings(np.delete(new, repeats, axis=0)))


def segments(shapes: Shapes) -> Floats:
    """The two ends of each segment, as x and y."""
    xy, line = shapely.get_coordinates(shapely.get_parts(shapes), return_index=True)
    joined = line[1:] == line[:-1]
    return np.stack([xy[:-1][joined], xy[1:][joined]], axis=1)
