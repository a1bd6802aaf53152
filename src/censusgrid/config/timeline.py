"""Which of a study's years are censuses, and from which censuses the others take their counts."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from censusgrid.config.census import Census, Counts, census_years, covers
from censusgrid.errors import InputError, listing

Kind = Literal["census", "interpolated", "extrapolated"]
YearsReader = Callable[[Counts], set[int]]


@dataclass(frozen=True)
class Estimate:
    """A year without a census, and the two on whose straight line it lies."""

    year: int
    base: int
    """The census whose units it takes: the next, or else the last."""
    other: int

    @property
    def kind(self) -> Kind:
        return "interpolated" if self.other < self.year < self.base else "extrapolated"

    @property
    def censuses(self) -> list[int]:
        return sorted([self.base, self.other])

    @property
    def base_weight(self) -> float:
        """The other census has the rest of 1, which is negative outside the two."""
        return (self.year - self.other) / (self.base - self.other)


@dataclass(frozen=True)
class Timeline:
    years: list[int]
    """Those that are mapped."""
    census: Census

    @property
    def counted(self) -> list[int]:
        """The mapped years that are censuses. Only these are pooled, validated and scored."""
        return [year for year in self.years if year in self.census.years]

    @property
    def estimates(self) -> dict[int, Estimate]:
        censuses, found = self.census.years, {}
        for year in sorted(set(self.years) - set(censuses)):
            base = min(bisect(censuses, year), len(censuses) - 1)
            found[year] = Estimate(year, censuses[base], censuses[base - 1 if base else 1])
        return found

    @property
    def read(self) -> list[int]:
        """The censuses whose tables are needed."""
        sources = (each.censuses for each in self.estimates.values())
        return sorted(set(self.counted).union(*sources))

    @property
    def with_counts(self) -> list[int]:
        """The mapped years, and the censuses that they are estimated from."""
        return sorted({*self.years, *self.read})

    @property
    def modelled(self) -> list[int]:
        """The mapped years, and the censuses that are mapped only to be carried onto new units."""
        return sorted({*self.years, *(e.other for e in self.estimates.values() if self.redrawn(e))})

    def redrawn(self, estimate: Estimate) -> bool:
        """Whether its two censuses have different units."""
        base, other = map(self.census.outline().at, estimate.censuses)
        return base.model_dump() != other.model_dump()

    def units_year(self, year: int) -> int:
        """The census whose units the year has."""
        estimate = self.estimates.get(year)
        return estimate.base if estimate else year

    def kind(self, year: int) -> Kind:
        estimate = self.estimates.get(year)
        return estimate.kind if estimate else "census"

    def kinds(self) -> dict[int, Kind]:
        return {year: self.kind(year) for year in self.years}

    def tags(self, year: int) -> dict[str, str]:
        """What a raster of the year says of its counts."""
        estimate = self.estimates.get(year)
        sources = {"counts_from": listing(estimate.censuses)} if estimate else {}
        return {"counts": self.kind(year), **sources}

    def breakdowns(self, year: int) -> dict[str, list[str]]:
        """The groups of the year's bands. Between censuses, those that both have."""
        estimate = self.estimates.get(year)
        groups = self.census.breakdowns(self.units_year(year))
        shared = self.census.breakdowns(estimate.other) if estimate else groups
        return {name: each for name, each in groups.items() if name in shared}


def read_years(table: Counts) -> set[int]:
    """Those in a long table."""
    # Imported only when needed, since the readers would slow every start.
    from censusgrid.io.tables.rows import years_in

    return years_in(table)


def default_years(census: Census, read: YearsReader) -> set[int]:
    """Those that the config names, or else those in the tables' `year` columns."""
    tables = census.stated_tables()
    named = set(census.years) or {year for table in tables for year in census_years(table)}
    return named or {year for table in tables if table.year for year in read(table)}


def settle_censuses(census: Census, years: list[int], read: YearsReader) -> None:
    """Fill in `census.years`, and refuse the `years` that no census leads to."""
    tables = census.stated_tables()
    stated = set(census.years)
    found = stated or {year for table in tables for year in years_of(table, years, read)}
    censuses = sorted(year for year in found if any(covers(table, year) for table in tables))
    if uncounted := sorted(stated - set(censuses)):
        raise ValueError(f"census.years: no level has counts for {listing(uncounted)}")
    census.years[:] = censuses
    for year in sorted(set(years) - set(censuses)):
        missing = f"years: no level has counts for {year}"
        if len(censuses) < 2:
            known = f", only for {censuses[0]}" if censuses else ""
            raise ValueError(f"{missing}{known}. It takes two censuses to estimate another year")
        if not (census.extrapolate or censuses[0] < year < censuses[-1]):
            raise ValueError(
                f"{missing}, which lies outside the censuses of {censuses[0]} to {censuses[-1]}. "
                "To continue their trend, set `census.extrapolate: true`"
            )


def years_of(table: Counts, mapped: list[int], read: YearsReader) -> set[int]:
    """Those that it has counts for, or else the `mapped` ones."""
    if census_years(table) or not table.year:
        return census_years(table) or set(mapped)
    try:
        return read(table) or set(mapped)
    except InputError:
        # It is yet to be downloaded, or has a fault that the step that reads it will explain.
        return set(mapped)
