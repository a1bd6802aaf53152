"""Give every place to one unit."""

from collections import defaultdict

import numpy as np
import shapely

from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes, polygonal
from censusgrid.core.threads import in_order
from censusgrid.errors import InputError, listing

SLIVER_SHARE = 0.05
_ROUNDING_SQUARE_METRES = 1e-3


def remove_slivers(
    shapes: Shapes, unit: Ints, ids: list[str], source: str, threads: int = 1
) -> tuple[Shapes, int]:
    """Slivers go to the smaller unit, which so cannot vanish. Larger overlaps are refused."""
    first, second, shared = _overlaps(shapes, threads)
    unit_area = sum_by(unit, shapely.area(shapes))
    between_units: dict[tuple[int, int], float] = defaultdict(float)
    for one, other, area in zip(unit[first], unit[second], shared, strict=True):
        if one != other:
            between_units[min(one, other), max(one, other)] += area
    real = [
        f"{ids[one]} and {ids[other]} ({share:.0%})"
        for (one, other), area in between_units.items()
        if (share := area / min(unit_area[one], unit_area[other])) >= SLIVER_SHARE
    ]
    if real:
        raise InputError(
            f"{source}: these units overlap by {SLIVER_SHARE:.0%} of the smaller or more: "
            f"{listing(real)}. Mend the polygons, or choose one level's rows with `where`."
        )

    precedence = np.argsort(np.lexsort((unit, unit_area[unit])))
    winners = defaultdict(list)
    for pair in zip(first, second, strict=True):
        winner, loser = sorted(pair, key=precedence.__getitem__)
        winners[loser].append(winner)
    trimmed = shapes.copy()
    for loser, rows in winners.items():
        # One overlay, since a long border may lose slivers to hundreds of neighbours.
        taken = shapely.union_all(shapes[sorted(rows, key=precedence.__getitem__)])
        trimmed[[loser]] = polygonal(shapely.difference(shapes[[loser]], taken))
    return trimmed, len(between_units)


def _overlaps(shapes: Shapes, threads: int) -> tuple[Ints, Ints, Floats]:
    pairs = shapely.STRtree(shapes).query(shapes)
    pairs = pairs[:, pairs[0] < pairs[1]]

    def shared_area(batch: Ints) -> Floats:
        one, other = shapes[batch]
        area = np.zeros(len(one))
        interiors_meet = shapely.relate_pattern(one, other, "2********")
        area[interiors_meet] = shapely.area(
            shapely.intersection(one[interiors_meet], other[interiors_meet])
        )
        return area

    batches = np.array_split(pairs, 4 * threads, axis=1)
    shared = np.concatenate(list(in_order(shared_area, batches, threads)))
    real = shared > _ROUNDING_SQUARE_METRES
    return pairs[0, real], pairs[1, real], shared[real]
