"""The lattice of a study, cut into windows that fit in memory and tiles that make a job."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from censusgrid.core.files import replacing


@dataclass(frozen=True)
class Frame:
    """A north-up rectangle of square cells."""

    crs: str
    left: float
    top: float
    size: float
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        bottom, right = self.top - self.rows * self.size, self.left + self.columns * self.size
        return self.left, bottom, right, self.top

    @property
    def affine(self) -> tuple[float, float, float, float, float, float]:
        return self.size, 0.0, self.left, 0.0, -self.size, self.top

    def padded(self, halo: int) -> Self:
        return replace(
            self,
            left=self.left - halo * self.size,
            top=self.top + halo * self.size,
            rows=self.rows + 2 * halo,
            columns=self.columns + 2 * halo,
        )

    def refined(self, factor: int) -> Self:
        rows, columns = self.rows * factor, self.columns * factor
        return replace(self, size=self.size / factor, rows=rows, columns=columns)

    def overlap(self, other: "Frame") -> tuple[slice, slice]:
        """This frame's rows and columns that `other`, on the same lattice, covers."""
        row = round((self.top - other.top) / self.size)
        column = round((other.left - self.left) / self.size)

        def span(start: int, length: int, limit: int) -> slice:
            return slice(min(max(start, 0), limit), min(max(start + length, 0), limit))

        return span(row, other.rows, self.rows), span(column, other.columns, self.columns)


@dataclass(frozen=True)
class Grid:
    """All arithmetic happens per window, so no result depends on how tiles group them."""

    crs: str
    left: int
    top: int
    width: int
    height: int
    resolutions: list[int]
    window_cells: int
    """The edge of a window in finest cells. Windows are numbered row by row."""
    tiles: list[list[int]]
    """The windows of each job. Those that no unit touches are in none."""

    @property
    def finest(self) -> int:
        return self.resolutions[-1]

    @property
    def windows(self) -> list[int]:
        return [window for tile in self.tiles for window in tile]

    @property
    def window_metres(self) -> int:
        return self.window_cells * self.finest

    @property
    def window_shape(self) -> tuple[int, int]:
        return -(-self.height // self.window_metres), -(-self.width // self.window_metres)

    def coarser(self, resolution: int) -> int:
        return self.resolutions[self.resolutions.index(resolution) - 1]

    def extent(self, resolution: int | None = None) -> Frame:
        size = resolution or self.finest
        return Frame(self.crs, self.left, self.top, size, self.height // size, self.width // size)

    def frame(self, window: int, resolution: int | None = None) -> Frame:
        size, edge = resolution or self.finest, self.window_metres
        down, across = (index * edge for index in divmod(window, self.window_shape[1]))
        rows, columns = min(edge, self.height - down), min(edge, self.width - across)
        return Frame(
            self.crs, self.left + across, self.top - down, size, rows // size, columns // size
        )

    def windows_around(self, window: int, metres: float) -> list[int]:
        """The windows within `metres` of this one, itself and empty ones included."""
        rows, columns = self.window_shape
        row, column = divmod(window, columns)
        reach = int(-(-metres // self.window_metres))
        return [
            near_row * columns + near_column
            for near_row in range(max(row - reach, 0), min(row + reach + 1, rows))
            for near_column in range(max(column - reach, 0), min(column + reach + 1, columns))
        ]

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(**json.loads(Path(path).read_bytes()))
