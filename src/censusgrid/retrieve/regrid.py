"""Scenes on the cells of a frame. A cell without data is NaN."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import rasterio
from rasterio.warp import Resampling, reproject

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.grid import Frame
from censusgrid.retrieve.overlay import overlay_classes, overlay_levels, overlay_totals
from censusgrid.retrieve.pooling import pooled
from censusgrid.retrieve.rasters import Scene

_ROUNDING = 1e-6


def levels(scenes: Sequence[Scene], frame: Frame) -> Floats:
    """The mean by area, or a bilinear surface through pixels that are larger than the cells."""
    parts = [
        _interpolated(scene, frame)
        if scene.pixel_metres(frame) > 1.1 * frame.size
        else overlay_levels(scene, frame)
        for scene in pooled(scenes, frame)
    ]
    composite = scenes[0].source.composite
    sums, covered = _added(parts, frame.shape)
    return ratio(sums, np.minimum(covered, 1) if composite == "sum" else covered, otherwise=np.nan)


def totals(scenes: Sequence[Scene], frame: Frame) -> tuple[Floats, Floats]:
    """Totals with their sum kept, and each cell's share that has data."""
    parts = (overlay_totals(scene, frame) for scene in pooled(scenes, frame, as_totals=True))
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
    parts = (overlay_classes(scene, frame, classes, classify) for scene in pooled(scenes, frame))
    sums, covered = _added(parts, (classes, *frame.shape))
    return sums / np.maximum(covered, 1), np.minimum(covered, 1)


def _added(parts: Iterable[tuple[Floats, Floats]], shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    sums, covered = np.zeros(shape), np.zeros(shape[-2:])
    for part_sums, part_covered in parts:
        sums += part_sums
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
