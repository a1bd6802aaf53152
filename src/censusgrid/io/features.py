"""The features of a layer that `where` keeps and a map can show, sorted into windows."""

import pickle
import tempfile
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from censusgrid.config.sources import FileOptions, Source
from censusgrid.core.arrays import Bools, Ints
from censusgrid.core.coverage import Shapes, clipped
from censusgrid.core.grid import Frame, Grid
from censusgrid.core.ground import transformer
from censusgrid.errors import InputError, listing
from censusgrid.io.antimeridian import spans, unwrapped
from censusgrid.io.labels import as_code, as_text, column, loose, suggestion
from censusgrid.io.vectors import Vectors, name_of, projected, read_batches, repaired

Geometry = Literal["points", "lines", "polygons"]
Field = str | Callable[[gpd.GeoDataFrame], pd.Series] | None
"""The column that gives features their values, or a function that works them out."""
_COLLECTION = shapely.GeometryType.GEOMETRYCOLLECTION
_BY_DIMENSION: list[Geometry] = ["points", "lines", "polygons"]
_HUGE_METRES = 5_000_000
_MARGIN_SHARE = 0.1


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
    ) -> None:
        """Of the `wanted` geometries, the most frequent is used. Default `windows`: all.

        With `may_surround`, it is enough that the extent of the files reaches the study.
        """
        self._kept = set(grid.windows if windows is None else windows)
        self.values: dict[str, int] = {}
        """The texts of `field`, with the code that each has in `within`."""
        self._frames = {window: grid.frame(window).padded(halo) for window in grid.windows}
        self._tree = shapely.STRtree([shapely.box(*each.bounds) for each in self._frames.values()])
        self._spill = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spill.close)
        self._lock = threading.Lock()
        self._offsets: dict[tuple[int, Geometry], list[int]] = defaultdict(list)
        self._found: Counter[Geometry] = Counter()
        self._repairs = self._shapeless = 0

        sources = source.path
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
        shapes, codes = _projected_near(batch, extent), np.zeros(len(batch), np.int64)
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


class Selection:
    """A value matches as it is spelled or, if no row of any file has that, in another spelling."""

    def __init__(self, paths: Sequence[Vectors], options: FileOptions) -> None:
        self._paths, self._options = paths, options
        self._found: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._examples: dict[str, list[str]] = {}

    def of(self, batch: gpd.GeoDataFrame) -> Bools:
        keep = np.ones(len(batch), bool)
        for name, wanted in self._options.where.items():
            texts = _members(batch, name)
            held = self._examples[name] = texts.unique().tolist()
            exact, alike = _by_spelling(held, wanted)
            for value in wanted:
                if exact[value] or not alike[value] or self._is_spelled(name, value):
                    alike[value] = exact[value]
                self._found[name, value].update(alike[value])
            found = texts.isin([text for each in alike.values() for text in each])
            keep &= batch.index.isin(texts.index[found])
        return keep

    def notes(self) -> list[str]:
        """Once every batch has been seen."""
        return [
            f"`where` found no feature whose '{name}' is '{value}'"
            + suggestion(value, self._examples[name])
            for (name, value), found in self._found.items()
            if not found
        ]

    def _is_spelled(self, name: str, value: str) -> bool:
        seen = map(as_code, self._found[name, value])
        return as_code(value) in seen or (name, value) in self._spelled_anywhere

    @cached_property
    def _spelled_anywhere(self) -> set[tuple[str, str]]:
        """This reads the files a second time, which only a doubt about a spelling calls for."""
        spelled = set()
        for batch in read_batches(self._paths, self._options):
            for name, wanted in self._options.where.items():
                held = _members(batch, name).unique().tolist()
                exact, _ = _by_spelling(held, wanted)
                spelled |= {(name, value) for value in wanted if exact[value]}
        return spelled


def _members(batch: gpd.GeoDataFrame, name: str) -> pd.Series:
    """A row that holds a list comes once for each of its values."""
    return as_text(column(batch, name, batch.attrs["source"]).explode())


def _by_spelling(
    held: list[str], wanted: list[str]
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Per wanted value: the texts spelled so, and those equal but for case, spaces and zeros."""
    by_code, by_likeness = defaultdict(list), defaultdict(list)
    for text in held:
        by_code[as_code(text)].append(text)
        by_likeness[loose(text)].append(text)
    return (
        {value: by_code[as_code(value)] for value in wanted},
        {value: by_likeness[loose(value)] for value in wanted},
    )


def _projected_near(batch: gpd.GeoDataFrame, frame: Frame) -> Shapes:
    """Like `projected`, but true only within the frame, whatever else the features cover.

    An island opposite the study would else become a ring around it, and an ocean turn inside out.
    """
    shapes = projected(batch, frame.crs)
    spoilt = np.flatnonzero(~(spans(shapes) < _HUGE_METRES))
    if len(spoilt) and (region := _region(frame, batch.crs)) is not None:
        originals = shapely.force_2d(batch.geometry.to_numpy()[spoilt])
        originals = unwrapped(originals) if batch.crs.is_geographic else originals
        near = shapely.STRtree(originals).query(region)
        parts = shapely.intersection(shapely.make_valid(originals[near]), region)
        # The cut is straight in the file's system, and a curve on the map.
        parts = shapely.segmentize(parts, region.length / 1000)
        shapes[spoilt] = None
        shapes[spoilt[near]] = projected(gpd.GeoDataFrame(geometry=parts, crs=batch.crs), frame.crs)
    return shapes


def _region(frame: Frame, crs: pyproj.CRS) -> shapely.Geometry | None:
    """The frame and a margin in `crs`, unless it reaches beyond the globe."""
    padded = frame.padded(round(_MARGIN_SHARE * min(frame.shape)) + 1)
    bounds = transformer(frame.crs, crs.to_wkt()).transform_bounds(*padded.bounds)
    if not np.isfinite(bounds).all() or max(frame.shape) * frame.size > 2 * _HUGE_METRES:
        return None
    left, bottom, right, top = bounds
    if not crs.is_geographic:
        return shapely.box(*bounds)
    right += 360 * (right < left)
    turns = np.array([-360, 0, 360])
    return shapely.union_all(shapely.box(left + turns, bottom, right + turns, top))
