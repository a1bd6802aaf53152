"""Combine the dates of scenes that overlap but differ in extent, pixel by pixel.

A place belongs to one scene, which has the finest pixels there. That scene combines its own dates
with the values that the others have under its pixels' centres.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from rasterio.windows import Window, subdivide

from censusgrid.core.arrays import Bools, Floats, Ints
from censusgrid.core.grid import Frame
from censusgrid.retrieve.rasters import Scene, combined

# A median holds every date of a part in memory.
_PART = 256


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
