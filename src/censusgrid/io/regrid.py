"""Scenes on the cells of a frame, with their dates combined. A cell without data is NaN."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
import rasterio
from rasterio.warp import Resampling, reproject
from rasterio.windows import Window, subdivide

from censusgrid.core.arrays import Bools, Floats, Ints, ratio
from censusgrid.core.grid import Frame
from censusgrid.io.overlay import overlay
from censusgrid.io.rasters import Scene, combined

_ROUNDING = 1e-6
# A median holds every date of a part in memory.
_PART = 256


def levels(scenes: Sequence[Scene], frame: Frame) -> Floats:
    """The mean by area, or a bilinear surface through pixels that are larger than the cells."""
    parts = [
        _interpolated(scene, frame)
        if scene.pixel_metres(frame) > 1.1 * frame.size
        else overlay(scene, frame)
        for scene in pooled(scenes, frame)
    ]
    composite = scenes[0].source.composite
    sums, covered = _added(parts, frame.shape)
    return ratio(sums, np.minimum(covered, 1) if composite == "sum" else covered, otherwise=np.nan)


def totals(scenes: Sequence[Scene], frame: Frame) -> tuple[Floats, Floats]:
    """Totals with their sum kept, and each cell's share that has data."""
    parts = (
        overlay(scene, frame, as_totals=True) for scene in pooled(scenes, frame, as_totals=True)
    )
    sums, covered = _added(parts, frame.shape)
    if scenes[0].source.composite != "sum":
        # Where tiles overlap, they describe the same things.
        sums /= np.where(covered > 1 + _ROUNDING, covered, 1)
    return np.where(covered > _ROUNDING, sums, np.nan), np.minimum(covered, 1)


def shares(
    scenes: Sequence[Scene], frame: Frame, groups: Sequence[Sequence[float]]
) -> tuple[Floats, Floats]:
    """The share of each cell with a value of each group, and the share that has data."""
    # Groups may share values, so values are overlaid by the set of groups they belong to.
    values = np.unique(np.concatenate([np.asarray(group, float) for group in groups]))
    membership, kind = np.unique(
        [np.isin(values, group) for group in groups], axis=1, return_inverse=True
    )

    def classify(pixels: Floats) -> Ints:
        codes = values.astype(pixels.dtype)
        index = np.searchsorted(codes, pixels).clip(max=len(values) - 1)
        return np.where(codes[index] == pixels, kind[index], -1)

    sums, covered = class_shares(scenes, frame, membership.shape[1], classify)
    return np.stack([sums[member].sum(axis=0) for member in membership]), covered


def class_shares(
    scenes: Sequence[Scene], frame: Frame, classes: int, classify: Callable[[Floats], Ints]
) -> tuple[Floats, Floats]:
    parts = (
        overlay(each, frame, classes=classes, classify=classify) for each in pooled(scenes, frame)
    )
    sums, covered = _added(parts, (classes, *frame.shape))
    return sums / np.maximum(covered, 1), np.minimum(covered, 1)


def _added(parts: Iterable[tuple[Floats, Floats]], shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    sums, covered = np.zeros(shape), np.zeros(shape[-2:])
    for part_sums, part_covered in parts:
        sums += part_sums.reshape(shape)
        covered += part_covered
    return sums, covered


def _interpolated(scene: Scene, frame: Frame) -> tuple[Floats, Floats]:
    values = np.full(frame.shape, np.nan)
    for window in scene.windows(frame, margin=2):
        reproject(
            scene.read(window),
            values,
            src_transform=rasterio.windows.transform(window, scene.transform),
            src_crs=scene.crs,
            src_nodata=np.nan,
            dst_transform=rasterio.Affine(*frame.affine),
            dst_crs=frame.crs,
            dst_nodata=np.nan,
            resampling=Resampling.bilinear,
            init_dest_nodata=False,
        )
    return np.nan_to_num(values), np.isfinite(values).astype(np.float64)


def pooled(scenes: Sequence[Scene], frame: Frame, as_totals: bool = False) -> list[Scene]:
    """The scenes that reach the frame. With a `composite`, no two have data in one place."""
    near = [scene for scene in scenes if any(True for _ in scene.windows(frame))]
    # Sums need no pooling, since overlaps add up.
    if len(near) < 2 or near[0].source.composite in (None, "sum"):
        return near
    near.sort(key=lambda scene: (float(f"{scene.pixel_metres(frame):.3g}"), *scene.lattice))
    areas = [scene.pixel_metres(frame) ** 2 if as_totals else 1.0 for scene in near]
    return [
        _Pooled(
            **{f.name: getattr(scene, f.name) for f in fields(Scene)},
            scenes=near,
            areas=areas,
            rank=rank,
        )
        for rank, scene in enumerate(near)
    ]


@dataclass(frozen=True)
class _Pooled(Scene):
    scenes: list[Scene]
    areas: list[float]
    """Of each scene's pixels where they hold totals, and otherwise 1."""
    rank: int

    def read(self, window: Window) -> Floats:
        rows = []
        for strip in subdivide(window, _PART, window.width):
            rows.append([self._read_part(part) for part in subdivide(strip, _PART, _PART)])
        return np.block(rows)

    def _read_part(self, window: Window) -> Floats:
        own, shape = self.scenes[self.rank], (window.height, window.width)

        @cache
        def centres(crs: str) -> tuple[Floats, Floats]:
            rows, columns = np.indices(shape) + 0.5
            return self.to_map(columns + window.col_off, rows + window.row_off, crs)

        taken = np.zeros(shape, bool)
        for earlier in self.scenes[: self.rank]:
            taken |= _pixels_under(earlier, *centres(earlier.crs))[0]
            if taken.all():
                return np.full(shape, np.nan, np.float32)

        def later_dates() -> Iterator[Floats]:
            for rank in range(self.rank + 1, len(self.scenes)):
                scene = self.scenes[rank]
                for values in _sampled_dates(scene, *centres(scene.crs)):
                    yield values * (self.areas[self.rank] / self.areas[rank])

        values = own.read(window)
        if later := list(later_dates()):
            dates = [*(own.read_date(date, window) for date in range(len(own.bands))), *later]
            of_all = combined(iter(dates), self.source.composite)
            values = np.where(np.isnan(of_all), values, of_all)
        return np.where(taken, np.nan, values)


def _sampled_dates(scene: Scene, x: Floats, y: Floats) -> Iterator[Floats]:
    """Each date's values at the points; none if the scene has none of the points."""
    inside, rows, columns = _pixels_under(scene, x, y)
    if inside.any():
        top, left = int(rows.min()), int(columns.min())
        window = Window.from_slices((top, int(rows.max()) + 1), (left, int(columns.max()) + 1))
        for date in range(len(scene.bands)):
            pixels = scene.read_date(date, window)
            values = np.full(inside.shape, np.nan, pixels.dtype)
            values[inside] = pixels[rows - top, columns - left]
            yield values


def _pixels_under(scene: Scene, x: Floats, y: Floats) -> tuple[Bools, Ints, Ints]:
    """Which of the points lie in the scene, and the rows and columns of those."""
    height, width = scene.shape
    # A point that the scene's system cannot show is infinite.
    with np.errstate(invalid="ignore"):
        if scene.geographic:
            middle = (scene.transform @ (width / 2, height / 2))[0]
            x = (x - middle + 180) % 360 - 180 + middle
        # A centre that lies on a pixel's edge goes to the same side whatever the rounding.
        columns, rows = np.round(~scene.transform @ (x, y), 6)
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return inside, rows[inside].astype(int), columns[inside].astype(int)
