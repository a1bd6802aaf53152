"""Boundary files as nested units that do not overlap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from censusgrid.census.polygons import Polygons
from censusgrid.census.zones import Hierarchy, Tier
from censusgrid.config.census import Boundaries, Outline
from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Floats, Ints, sum_by
from censusgrid.core.coverage import Shapes, polygonal
from censusgrid.core.ground import WORLD_CRS
from censusgrid.core.threads import in_order
from censusgrid.errors import InputError, listing
from censusgrid.io.antimeridian import split_at_180, torn, unwrapped
from censusgrid.io.features import Selection
from censusgrid.io.labels import as_text, column
from censusgrid.io.ogr import BATCH_ROWS
from censusgrid.io.vectors import Vectors, name_of, projected, read_batches, repaired, stated_rows

MAX_ROWS = 10_000_000
SLIVER_SHARE = 0.05
_ROUNDING_SQUARE_METRES = 1e-3


@dataclass(frozen=True)
class Units:
    hierarchy: Hierarchy
    polygons: Polygons
    notes: list[str]


def read_rows(spec: Boundaries) -> gpd.GeoDataFrame:
    return chosen_rows(spec.boundaries, spec)


def chosen_rows(sources: Sequence[Vectors], spec: FileOptions) -> gpd.GeoDataFrame:
    """The rows that `where` keeps, in the first source's CRS. `attrs["source"]` names them."""
    paths = list(map(name_of, sources))
    selection, batches, count = Selection(sources, spec), [], 0
    for source in sources:
        for batch in read_batches([source], spec):
            batches.append(batch[selection.of(batch)])
            count += len(batches[-1])
            ahead = stated_rows(source, spec) if len(batch) == BATCH_ROWS and not spec.where else 0
            _check_rows(max(count, ahead), paths)
    if not count:
        matching = f" that match `where: {spec.where}`" if spec.where else ""
        raise InputError(f"{listing(paths)} has no rows{matching}.")
    rows = pd.concat([batch.to_crs(batches[0].crs) for batch in batches], ignore_index=True)
    if rows.crs.is_geographic:
        rows.geometry = gpd.GeoSeries(unwrapped(rows.geometry.to_numpy()), crs=rows.crs)
    rows.attrs |= {"source": listing(paths), "notes": selection.notes()}
    return rows


def _check_rows(count: int, paths: Sequence[str]) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"{listing(paths, 3)} has {count:,} polygons or more; the limit is {MAX_ROWS:,}. "
            "Choose a region with `where`, or use coarser units."
        )


def row_ids(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    source = rows.attrs["source"]
    parts = [as_text(column(rows, name, source)) for name in columns]
    for name, part in zip(columns, parts, strict=True):
        if len(blank := np.flatnonzero(part == "")):
            raise InputError(f"{source}: '{name}' is empty in rows {listing(blank + 1)}.")
    ids = sum(parts[1:], parts[0])
    distinct = ids[~pd.concat(parts, axis=1).duplicated()]
    if len(clashes := distinct[distinct.duplicated()].unique()):
        raise InputError(
            f"{source}: different values of {listing(columns)} join into the same id: "
            f"{listing(clashes)}. Pad them with zeros, or add a column of unique ids."
        )
    return ids


def row_shapes(rows: gpd.GeoDataFrame, ids: pd.Series, crs: str) -> tuple[Shapes, list[str]]:
    """A valid, possibly empty, polygon per row. Each id has some area."""
    shapes = polygonal(projected(rows, crs))
    if crs == WORLD_CRS:
        # No centre would keep every unit of a whole world in one piece.
        degrees = unwrapped(polygonal(projected(rows, "EPSG:4326")))
        beyond = (abs(shapely.bounds(degrees)[:, ::2]) > 180).any(axis=1)
        halves = gpd.GeoDataFrame(geometry=split_at_180(degrees[beyond]), crs=4326)
        shapes[beyond] = polygonal(projected(halves, crs))
    if len(across := ids[torn(shapes, crs)].unique()):
        raise InputError(
            f"{rows.attrs['source']}: units {listing(across)} cross the edge of the grid's map, "
            "as at 180° or a pole. Set `grid.crs` to one centred on them, or leave the key out."
        )
    shapes, repairs = repaired(shapes)
    areas = pd.Series(shapely.area(shapes)).groupby(ids.to_numpy()).sum()
    if len(flat := areas.index[areas == 0]):
        raise InputError(
            f"{rows.attrs['source']}: units {listing(flat)} have no polygon, "
            "or none that the grid's CRS can show."
        )
    return shapes, [f"repaired {repairs:,} invalid polygons"] * bool(repairs)


def build_units(rows: gpd.GeoDataFrame, outline: Outline, crs: str, threads: int = 1) -> Units:
    """Units are numbered by id, so the order of the rows does not matter."""
    source = rows.attrs["source"]
    ids = [row_ids(rows, level.id) for level in outline.levels]
    unit_of_row, unit_ids = pd.factorize(ids[-1], sort=True)
    first_row = np.unique(unit_of_row, return_index=True)[1]
    tiers = []
    for index, level in enumerate(outline.levels):
        if index:
            parents = ids[index - 1].groupby(ids[index]).nunique()
            if len(split := parents.index[parents > 1]):
                above = outline.levels[index - 1]
                joined = ", ".join([*above.id, *level.id])
                raise InputError(
                    f"{source}: the {level.name} ids {listing(split)} occur in more than one "
                    f"{above.name}. Levels run from coarse to fine. If these are namesakes, "
                    f"join the columns: `id: [{joined}]`."
                )
        codes, names = pd.factorize(ids[index], sort=True)
        tiers.append(Tier(level.name, list(names), codes[first_row]))
    shapes, notes = row_shapes(rows, ids[-1], crs)
    shapes, slivers = remove_slivers(shapes, unit_of_row, list(unit_ids), source, threads)
    if slivers:
        notes.append(f"gave {slivers:,} slivers between neighbours to the smaller unit")
    polygons = Polygons(shapes, unit_of_row)
    return Units(
        Hierarchy(tiers, polygons.centres()), polygons, notes + rows.attrs.get("notes", [])
    )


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
