"""What `blend` reads from the layers: each one in a cell, around it, and in its district."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from censusgrid.core.arrays import Floats, Ints, ratio
from censusgrid.core.grid import Frame
from censusgrid.covariates.stack import Layer, Stack
from censusgrid.methods.cells import around_cells, blur_cells, read_blurred
from censusgrid.methods.networks import share_spread

SCALES = 3
"""A layer's value in the cell, around it, and in its district."""
_DISTRICT_CELLS = 12.5
_FLOOR_QUANTILE = 0.005
_TAIL_EXPONENT, _LEAST_HEADROOM = 1.25, 1.5
# So far above its ceiling, a value is taken for a fault rather than for a peak.
_FAULT = 3
_INPUT_QUANTILE, _QUANTILE_CELLS = 0.998, 30_000


def quantile(values: Floats, weight: Floats, share: float) -> float:
    """Interpolated, so that it does not jump when a weight changes a little."""
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weight[order]) - weight[order] / 2
    return float(np.interp(share * weight.sum(), below, values[order]))


@dataclass(frozen=True)
class Reader:
    """Reads layers as amounts: from a floor, so that their zero is of no account, to a ceiling."""

    names: list[str]
    floor: Floats
    ceiling: Floats

    @classmethod
    def of(cls, layers: Sequence[Layer], values: Floats, weight: Floats) -> Self:
        """`values` is a sample with a row per layer."""
        floors, ceilings = np.zeros(len(layers)), np.full(len(layers), np.inf)
        for index, (layer, row) in enumerate(zip(layers, values, strict=True)):
            floors[index] = quantile(row, weight, _FLOOR_QUANTILE)
            above = row > floors[index]
            if layer.nature != "share" and above.any():
                amounts = row[above] - floors[index]
                high, higher = (quantile(amounts, weight[above], share) for share in (0.9, 0.99))
                # Where the tail is heading, judged by a part that a few outliers cannot sway.
                ceilings[index] = higher * max((higher / high) ** _TAIL_EXPONENT, _LEAST_HEADROOM)
        names = [layer.name for layer in layers]
        return cls(names, floors.astype(np.float32), ceilings.astype(np.float32))

    def read(self, covariates: Stack, frame: Frame, cells: Ints) -> Floats:
        """By scale, layer and cell. After the three scales come the layers with no blur at all."""
        own = np.array([blur_cells(covariates.layers[name], frame.size) for name in self.names])
        widths = np.stack(
            np.broadcast_arrays(own, around_cells(own, frame.size), _DISTRICT_CELLS, 0)
        )
        return read_blurred(covariates, self.names, *_cropped(frame, cells), widths, self._amounts)

    def _amounts(self, index: int, values: Floats) -> Floats:
        amounts, ceiling = np.fmax(values - self.floor[index], 0), self.ceiling[index]
        peaks = amounts > ceiling
        amounts[peaks] = ceiling * np.minimum(_FAULT * ceiling / amounts[peaks], 1) ** 2
        return amounts


def _cropped(frame: Frame, cells: Ints) -> tuple[Frame, Ints]:
    """The least frame that holds the cells, and their places in it."""
    if not len(cells):
        return frame, cells
    row, column = np.divmod(cells, frame.columns)
    top, left = int(row.min()), int(column.min())
    rows, columns = int(row.max()) + 1 - top, int(column.max()) + 1 - left
    x, y = frame.left + left * frame.size, frame.top - top * frame.size
    cropped = replace(frame, left=x, top=y, rows=rows, columns=columns)
    return cropped, (row - top) * columns + column - left


@dataclass(frozen=True)
class Inputs:
    """What the members see of some cells."""

    levels: Floats
    """By scale, layer and cell, with about unit spread."""
    amounts: Floats
    """By layer and cell, 1 where the layer is typically present."""
    exact: Floats
    """The same, but coarse pixels of a count keep their edges, and so their totals."""

    def take(self, cells: Ints) -> "Inputs":
        parts = self.levels, self.amounts, self.exact
        return Inputs(*(part.take(cells, axis=-1) for part in parts))

    def weighted(self, relevance: Floats) -> "Inputs":
        """Without the layers of no relevance, and with the levels of the others turned down."""
        used = np.flatnonzero(relevance)
        levels = self.levels.take(used, axis=1) * relevance[used, None].astype(np.float32)
        return Inputs(levels, self.amounts[used], self.exact[used])

    @property
    def rows(self) -> Floats:
        """The levels, with a row per scale and layer."""
        return self.levels.reshape(-1, self.levels.shape[-1])


@dataclass(frozen=True)
class Scaler:
    """From what a `Reader` gives to `Inputs`."""

    rooted: Ints
    not_counts: Ints
    highest: Floats
    """Per layer: where its levels stop rising, since no zone tells what lies beyond."""
    centre: Floats
    factor: Floats
    per_amount: Floats

    @classmethod
    def of(cls, layers: Sequence[Layer], features: Floats, weight: Floats) -> Self:
        weight = (weight / weight.sum()).astype(np.float32)
        shares = np.array([layer.nature == "share" for layer in layers], bool)
        levels = np.where(shares[:, None], features[:SCALES], np.sqrt(features[:SCALES]))
        highest = np.full((len(layers), 1), np.inf, np.float32)
        for index in np.flatnonzero(~shares & levels[0].any(axis=1)):
            present = np.flatnonzero(levels[0, index])
            present = present[:: len(present) // _QUANTILE_CELLS + 1]
            highest[index] = quantile(levels[0, index, present], weight[present], _INPUT_QUANTILE)
        np.minimum(levels, highest, out=levels)
        centre = (levels @ weight)[..., None]
        spread = np.sqrt((levels[0] - centre[0]) ** 2 @ weight)
        spread[shares] = share_spread(spread[shares])
        # The wider scales vary less than the cell, and with its factor they stay quieter.
        factor = ratio(np.ones_like(spread), spread)[:, None]
        per_amount = ratio(features[0] @ weight, features[0] ** 2 @ weight)[:, None]
        not_counts = np.flatnonzero([layer.nature != "count" for layer in layers])
        return cls(np.flatnonzero(~shares), not_counts, highest, centre, factor, per_amount)

    def apply(self, features: Floats) -> Inputs:
        levels = features[:SCALES].copy()
        for index in self.rooted:
            np.minimum(np.sqrt(levels[:, index]), self.highest[index], out=levels[:, index])
        levels -= self.centre
        levels *= self.factor
        amounts, exact = features[0] * self.per_amount, features[SCALES] * self.per_amount
        exact[self.not_counts] = amounts[self.not_counts]
        return Inputs(levels, amounts, exact)
