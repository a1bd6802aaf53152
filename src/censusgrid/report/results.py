"""All that the report may read of a finished study."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from censusgrid.core.grid import Grid
from censusgrid.io.contents import Contents
from censusgrid.io.csv_files import as_text
from censusgrid.kriging.variogram import Variogram
from censusgrid.report.map_data import CensusYear, MapData

Row = Mapping[str, str]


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
    estimated: Mapping[int, Sequence[int]]
    """The years without a census, each with the two that its counts come from."""
    count_notes: Mapping[int, Sequence[str]]
    """By year, including the censuses that are read but not mapped."""
    differences: Mapping[tuple[str, int], Sequence[Path]]
    """By product and year, a raster for each resolution that can be compared."""
    sdg_cells: str | Path | None
    built_years: Sequence[int]
    """Of the built-up land in SDG 11.3.1, which may differ from those of its counts."""
    coefficients: Mapping[str, str | Path]
    """Of the last year, by method."""

    @cached_property
    def maps(self) -> MapData:
        return MapData(self.contents, self.grid, self.grids, self.censuses)

    @property
    def published(self) -> str:
        return self.contents.methods[0]

    @property
    def years(self) -> list[int]:
        return self.contents.years

    @property
    def counted(self) -> list[int]:
        """The mapped years that are censuses. There may be none."""
        return [year for year in self.years if year not in self.estimated]

    @property
    def last_census(self) -> int:
        """Among the mapped years. If there is none, no table has rows of this year."""
        return max(self.counted, default=0)

    def origin(self, year: int) -> str:
        """Of the year's counts: `counted`, `interpolated` or `extrapolated`."""
        return self.contents.counts[str(year)] if year in self.estimated else "counted"

    def label(self, year: int | str) -> str:
        """How a year is named wherever its counts are shown. An undated census has no name."""
        year = int(year)
        return f"{year} ({self.origin(year)})" if year in self.estimated else str(year or "")

    def when(self, year: int) -> str:
        """Nothing for the year 0 of an undated census."""
        return f" in {self.label(year)}" if year else ""

    @property
    def variable(self) -> str:
        return self.contents.variable["name"]

    @property
    def unit(self) -> str:
        return self.contents.variable["unit"]

    def rows(self, table: str, **wanted: object) -> Iterator[Row]:
        """Those with the wanted values."""
        with Path(self.tables[table]).open(encoding="utf-8", newline="") as file:
            header = next(lines := csv.reader(file))
            tests = [(header.index(column), as_text(str(each))) for column, each in wanted.items()]
            for line in lines:
                if all(line[place] == text for place, text in tests):
                    yield dict(zip(header, map(_unmarked, line), strict=True))


def value(row: Row, column: str) -> float:
    return float(row[column]) if row[column] else math.nan


def _unmarked(text: str) -> str:
    return text[1:] if text.startswith("'") and as_text(text[1:]) == text else text
