"""Features of any number, sorted into the windows that they touch."""

import pickle
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from censusgrid.config.fields import undated
from censusgrid.config.sources import Source
from censusgrid.core.arrays import Bools, Ints
from censusgrid.core.coverage import Shapes, clipped
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import transformer
from censusgrid.errors import InputError, listing
from censusgrid.retrieve.labels import as_text, column
from censusgrid.retrieve.seams import projected_near
from censusgrid.retrieve.selection import Selection
from censusgrid.retrieve.vectors import Vectors, name_of, read_batches, repaired

Geometry = Literal["points", "lines", "polygons"]
Field = str | Callable[[gpd.GeoDataFrame], pd.Series] | None
"""The column that gives features their values, or a function that works them out."""
_COLLECTION = shapely.GeometryType.GEOMETRYCOLLECTION
_BY_DIMENSION: list[Geometry] = ["points", "lines", "polygons"]


class Features:
    """One pass over the files puts each window's features in a temporary file."""

    def __init__(
        self,
        source: Source,
        grid: Grid,
        wanted: list[Geometry],
        field: Field = None,
        halo: int = 0,
        windows: Sequence[int] | None = None,
        may_surround: bool = False,
        held: gpd.GeoDataFrame | None = None,
    ) -> None:
        """Of the `wanted` geometries, the most frequent is used. Default `windows`: all.

        With `may_surround`, it is enough that the extent of the files reaches the study.
        `held` are features in memory, which take the place of the source's files.
        """
        self._kept = set(grid.windows if windows is None else windows)
        self.values: dict[str, int] = {}
        """The texts of `field`, with the code that each has in `within`."""
        self._frames = {window: grid.frame(window).padded(halo) for window in grid.windows}
        self._tree = shapely.STRtree([shapely.box(*each.bounds) for each in self._frames.values()])
        self._spill = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._offsets: dict[tuple[int, Geometry], list[int]] = defaultdict(list)
        self._found: Counter[Geometry] = Counter()
        self._repairs = self._shapeless = 0

        sources: Sequence[Vectors] = undated(source.path) if held is None else [held]
        paths, sides = list(map(name_of, sources)), np.zeros(4, bool)
        self._selection = Selection(sources, source)
        for batch in read_batches(sources, source):
            sides |= may_surround and _sides_reached(batch, grid.extent())
            self._add(batch[self._selection.of(batch)], grid.extent().padded(halo), wanted, field)
        self.geometry = max(wanted, key=lambda kind: self._found[kind])
        if source.sparse:
            # The listed classes are then known, though no feature may have them.
            for value in chain.from_iterable((getattr(source, "classes", None) or {}).values()):
                self.values.setdefault(value, len(self.values))
            return
        if not self._found[self.geometry]:
            matching = f" that match `where: {source.where}`" if source.where else ""
            raise InputError(f"{listing(paths)} holds no {' or '.join(wanted)}{matching}.")
        if not (self._reach_study() or sides.all()):
            raise InputError(f"{listing(paths)} misses the study area. Is its CRS right?")

    def notes(self) -> list[str]:
        skipped = [(kind, n) for kind, n in self._found.items() if n and kind != self.geometry]
        notes = [f"skipped {n:,} {kind} among the {self.geometry}" for kind, n in skipped]
        notes += [f"found no {self.geometry} in the study area"] * (not self._reach_study())
        notes += [f"skipped {self._shapeless:,} rows without a shape"] * bool(self._shapeless)
        notes += self._selection.notes()
        return notes + [f"repaired {self._repairs:,} invalid polygons"] * bool(self._repairs)

    def within(self, window: int) -> tuple[Shapes, Ints]:
        """Shapes that touch the window or its halo, and the codes of their values."""
        parts = [(np.empty(0, object), np.empty(0, np.int64))]
        with self._lock:
            for offset in self._offsets.get((window, self.geometry), []):
                self._spill.seek(offset)
                parts.append(pickle.load(self._spill))
        wkb, codes = (np.concatenate(part) for part in zip(*parts, strict=True))
        return shapely.from_wkb(wkb), codes

    def _reach_study(self) -> bool:
        return any(kind == self.geometry for _, kind in self._offsets)

    def _add(
        self, batch: gpd.GeoDataFrame, extent: Frame, wanted: list[Geometry], field: Field
    ) -> None:
        shapes, codes = projected_near(batch, extent), np.zeros(len(batch), np.int64)
        if field is not None:
            cells = field(batch) if callable(field) else column(batch, field, batch.attrs["source"])
            codes, texts = pd.factorize(as_text(cells))
            known = [self.values.setdefault(text, len(self.values)) for text in texts]
            codes = np.array(known, np.int64)[codes]
        self._shapeless += int((batch.geometry.isna() | batch.geometry.is_empty).sum())
        while (mixed := shapely.get_type_id(shapes) == _COLLECTION).any():
            parts, whole = shapely.get_parts(shapes[mixed], return_index=True)
            shapes = np.concatenate([shapes[~mixed], parts])
            codes = np.concatenate([codes[~mixed], codes[mixed][whole]])
        dimensions = shapely.get_dimensions(shapes)
        for dimension, kind in enumerate(_BY_DIMENSION):
            chosen = dimensions == dimension
            self._found[kind] += int(chosen.sum())
            if kind in wanted:
                self._sort(kind, shapes[chosen], codes[chosen])

    def _sort(self, kind: Geometry, shapes: Shapes, codes: Ints) -> None:
        if kind == "polygons":
            shapes, repairs = repaired(shapes)
            self._repairs += repairs
        feature, box = self._tree.query(shapes)
        windows = list(self._frames)
        for index, members in pd.Series(feature).groupby(box):
            window, chosen = windows[index], members.to_numpy()
            offsets, near = self._offsets[window, kind], shapes[chosen]
            if window not in self._kept:
                continue
            if kind == "polygons":
                near = clipped(near, self._frames[window])
            offsets.append(self._spill.tell())
            pickle.dump((shapely.to_wkb(near), codes[chosen]), self._spill)


def _sides_reached(batch: gpd.GeoDataFrame, frame: Frame) -> Bools:
    """Whether some feature is on the inner side of each of the frame's four edges."""
    edges = transformer(frame.crs, batch.crs.to_wkt()).transform_bounds(*frame.bounds)
    bounds = batch.total_bounds
    return np.concatenate([bounds[2:] >= edges[:2], bounds[:2] <= edges[2:]])
