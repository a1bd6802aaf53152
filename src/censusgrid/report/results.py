"""All that the report may read of a finished study."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from censusgrid.census.zones import YearCounts
from censusgrid.core.arrays import Floats
from censusgrid.core.grid import Grid
from censusgrid.krige.variogram import Variogram
from censusgrid.publish.contents import Contents
from censusgrid.publish.csv_files import as_text

Row = Mapping[str, str]


@dataclass(frozen=True)
class CensusYear:
    counts: YearCounts
    polygons: str | Path
    """The file of the units' shapes, which years may share."""
    unit_area: Floats
    held_out: Floats | None
    """The published method's estimate per training zone; NaN for one that was never hidden."""


@dataclass(frozen=True)
class Results:
    contents: Contents
    simulated: bool
    grid: Grid
    grids: Mapping[tuple[str, int], Sequence[str | Path]]
    """By method and year, from coarse to fine."""
    censuses: Mapping[int, CensusYear]
    covariates: Sequence[str | Path]
    """The predictors of the last year."""
    variograms: Mapping[tuple[str, int, int], Variogram | None]
    """By method, year and resolution."""
    tables: Mapping[str, str | Path]
    validated: Sequence[str]
    """The methods for which validation was asked."""

    @property
    def published(self) -> str:
        return self.contents.methods[0]

    @property
    def years(self) -> list[int]:
        return self.contents.years

    @property
    def variable(self) -> str:
        return self.contents.variable["name"]

    @property
    def unit(self) -> str:
        return self.contents.variable["unit"]

    def rows(self, table: str, **wanted: object) -> Iterator[Row]:
        """Those with the wanted values."""
        with Path(self.tables[table]).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if all(row[column] == str(value) for column, value in wanted.items()):
                    yield {column: _unmarked(text) for column, text in row.items()}


def value(row: Row, column: str) -> float:
    return float(row[column]) if row[column] else math.nan


def _unmarked(text: str) -> str:
    return text[1:] if as_text(text[1:]) == text else text
