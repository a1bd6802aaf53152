"""Sample the user's fine counts, but none that would tell what a validation fold hides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window
from scipy.ndimage import maximum_filter

from censusgrid.config.methods import TrainingGrid
from censusgrid.core.arrays import Bools, Floats, Ints, sum_by, systematic
from censusgrid.core.grid import Frame
from censusgrid.core.ground import cell_areas, transformer
from censusgrid.core.threads import in_order
from censusgrid.errors import InputError, listing
from censusgrid.io.rasters import Scene, open_scenes
from censusgrid.io.regrid import totals
from censusgrid.methods.neural.fitting import CELLS_PER_GROUP, Sample
from censusgrid.methods.neural.model import Features
from censusgrid.methods.task import Evidence, Task

_WHOLE = 0.98
_MIN_INHABITED_BLOCKS = 20
# A pixel's diagonal, with room for the oblong pixels of a raster in degrees.
_REACH_PIXELS = 2


@dataclass(frozen=True)
class _Blocks:
    """A window's usable cells, in blocks: a large pixel's cells, or else each by itself."""

    cell: Ints
    block: Ints
    habitable: Floats
    count: Floats
    """Per block, like `area`."""
    area: Floats


def sample_grid(
    spec: TrainingGrid, evidence: Evidence, features: Features, task: Task
) -> Sample | None:
    """Each block is a group. None if a fold leaves too little of the grid."""
    grid = evidence.partition.grid
    scenes = open_training_grid(spec, grid.extent())
    edge = max(round(scenes[0].pixel_metres(grid.extent()) / grid.finest), 1)
    windows = [
        window
        for window in grid.windows
        if any(True for scene in scenes for _ in scene.windows(grid.frame(window)))
    ]

    def sums_of(window: int) -> list[float]:
        blocks = _blocks(scenes, evidence, window, edge)
        return [blocks.count.sum(), blocks.area.sum(), int(np.count_nonzero(blocks.count))]

    count, area, inhabited = sum(in_order(sums_of, windows, task.threads), np.zeros(3))
    if inhabited < _MIN_INHABITED_BLOCKS:
        if len(evidence.known_counts.hidden):
            return None
        raise InputError(
            f"training_grid: {listing(spec.path)} has a count above 0 in {inhabited:.0f} "
            f"cells within the study area; at least {_MIN_INHABITED_BLOCKS} are needed."
        )
    wanted = task.settings.sample / min(edge**2, CELLS_PER_GROUP)

    def draw(window: int) -> Sample:
        blocks = _blocks(scenes, evidence, window, edge)
        random = np.random.default_rng([task.seed, window])
        # Half go by people, since most of a country is empty.
        chance = wanted * (blocks.count / count + blocks.area / area) / 2
        drawn, stands_for = systematic(np.arange(len(chance)), chance, random)
        chance = (
            np.isin(blocks.block, drawn) * CELLS_PER_GROUP / np.bincount(blocks.block)[blocks.block]
        )
        cells, _ = systematic(np.argsort(blocks.block, kind="stable"), chance, random)
        group, habitable = np.searchsorted(drawn, blocks.block[cells]), blocks.habitable[cells]
        return Sample(
            features.read(evidence.covariates, grid.frame(window), blocks.cell[cells]),
            group,
            habitable / sum_by(group, habitable)[group],
            (blocks.count / blocks.area)[drawn],
            blocks.area[drawn] * stands_for,
        )

    return Sample.joined(list(in_order(draw, windows, task.threads)))


def _blocks(scenes: Sequence[Scene], evidence: Evidence, window: int, edge: int) -> _Blocks:
    pieces = evidence.partition.pieces(window)
    frame = pieces.frame
    count, covered = totals(scenes, frame)
    inside = pieces.per_cell(pieces.area).reshape(frame.shape) / cell_areas(frame)
    known = (covered > _WHOLE) & (inside > _WHOLE)
    if len(evidence.known_counts.hidden):
        metres = max(scene.pixel_metres(frame) for scene in scenes)
        known &= ~_near_hidden(evidence, window, math.ceil(_REACH_PIXELS * metres / frame.size))
    cell = np.flatnonzero(known)
    pixel = _pixel_of(scenes[0], frame, cell) if edge > 1 else np.arange(len(cell))
    habitable = pieces.per_cell(pieces.habitable)[cell]
    # Regridding spreads a pixel's people over its masked cells too, so those count for the block.
    people, area = sum_by(pixel, count.ravel()[cell]), sum_by(pixel, habitable)
    dry = habitable > 0
    block = (np.cumsum(area > 0) - 1)[pixel[dry]]
    return _Blocks(cell[dry], block, habitable[dry], people[area > 0], area[area > 0])


def _pixel_of(scene: Scene, frame: Frame, cell: Ints) -> Ints:
    """Numbers the pixels under the cells' centres. Other tiles continue the scene's lattice."""
    row, column = np.divmod(cell, frame.columns)
    centres = frame.left + (column + 0.5) * frame.size, frame.top - (row + 0.5) * frame.size
    x, y = np.floor(~scene.transform @ transformer(frame.crs, scene.crs).transform(*centres))
    return np.unique(y * 2**26 + x, return_inverse=True)[1]


def _near_hidden(evidence: Evidence, window: int, reach: int) -> Bools:
    """The cells that may share a pixel with a unit whose count is hidden."""
    partition, frame = evidence.partition, evidence.partition.grid.frame(window)
    padded = frame.padded(reach)
    hidden = np.zeros(padded.shape, bool)
    for near in partition.grid.windows_around(window, reach * frame.size):
        if near in partition.store:
            pieces = partition.pieces(near)
            own = np.zeros(pieces.frame.shape, bool)
            own.ravel()[pieces.cell[np.isin(pieces.unit, evidence.known_counts.hidden)]] = True
            hidden[padded.overlap(pieces.frame)] = own[pieces.frame.overlap(padded)]
    return maximum_filter(hidden, 2 * reach + 1)[padded.overlap(frame)]


class _BlanksAsZero(Scene):
    def read(self, window: Window) -> Floats:
        return np.nan_to_num(super().read(window))


def open_training_grid(spec: TrainingGrid, extent: Frame) -> Sequence[Scene]:
    scenes = open_scenes(spec, extent)
    if spec.blanks is None and _has_blanks_but_no_zero(scenes, extent):
        raise InputError(
            f"training_grid: {listing(spec.path)} has pixels without data, and none of 0. "
            "Set `blanks: empty` if nobody lives in them, or else `blanks: unknown`."
        )
    return [_BlanksAsZero(**vars(each)) for each in scenes] if spec.blanks == "empty" else scenes


def _has_blanks_but_no_zero(scenes: Sequence[Scene], extent: Frame) -> bool:
    """Many census grids leave out their empty cells, and would teach that no land is empty."""
    has_blanks = False
    for scene in scenes:
        for _, pixels in scene.chunks(extent):
            if (pixels == 0).any():
                return False
            has_blanks |= bool(np.isnan(pixels).any())
    return has_blanks
