"""Join sources that draw some of the same points or lines a little differently."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from censusgrid.core.coverage import Shapes
from censusgrid.covariates.segments import segments

_LEEWAY = math.tan(math.radians(30))
_SHORTEST_METRES = 10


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
