"""The bands of a grid: the total, then the groups of each breakdown."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from censusgrid.census.pieces import Pieces
from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats

# So many are in memory for one window, however many groups there are.
_AT_ONCE = 8


@dataclass(frozen=True)
class Band:
    number: int
    breakdown: str = ""
    group: str = ""
    shares: Floats | None = None
    """The group's part of each unit's count."""

    def people(self, pieces: Pieces, total: Floats) -> Floats:
        return total if self.shares is None else total * self.shares[pieces.unit]


def bands_of(census: YearCounts) -> list[Band]:
    bands = [Band(1)]
    for each in census.breakdowns:
        columns = np.ascontiguousarray(census.kept_shares(each).T)
        for group, shares in zip(each.groups, columns, strict=True):
            bands.append(Band(len(bands) + 1, each.name, group, shares))
    return bands


def batches(bands: list[Band]) -> Iterator[list[Band]]:
    return (bands[start : start + _AT_ONCE] for start in range(0, len(bands), _AT_ONCE))
