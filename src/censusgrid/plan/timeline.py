"""The years of a study: which are mapped, which are censuses, and how the others get counts."""

import filecmp
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal, NewType

from censusgrid.config.assessment import Reference
from censusgrid.config.census import Census, Counts
from censusgrid.config.study import Study
from censusgrid.core.formats import is_vector
from censusgrid.errors import InputError, listing

Kind = Literal["census", "interpolated", "extrapolated"]
YearsReader = Callable[[Counts], set[int]]
Resolved = NewType("Resolved", Study)
"""A study that names all its years: those to map, the censuses and those of its references."""
UNDATED = 0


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
    def origin(self) -> str:
        return "{} from the censuses of {} and {}".format(self.kind, *self.censuses)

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
    # Imported only when needed, since the readers would slow every start.
    from censusgrid.io.tables.rows import years_in

    return years_in(table)


def resolve(study: Study, read: YearsReader = read_years) -> Resolved:
    """Fill in the years that the config leaves to its tables, and check what depends on them."""
    try:
        years = sorted(set(study.years) or _default_years(study.census, read) or {UNDATED})
        census = study.census.model_copy(update={"years": _censuses(study.census, years, read)})
        references = {name: _dated(each, years, read) for name, each in study.reference.items()}
        filled = {"years": years, "census": census, "reference": references}
        resolved = Resolved(study.model_copy(update=filled))
        _check_counts(census, years)
        _check_layers(resolved)
    except ValueError as error:
        raise study.invalid(str(error)) from None
    return resolved


def _default_years(census: Census, read: YearsReader) -> set[int]:
    """Those that the config names, or else those in the tables' `year` columns."""
    tables = census.stated_tables()
    named = set(census.years) or {year for table in tables for year in table.named_years()}
    return named or {year for table in tables if table.year for year in read(table)}


def _years_of(table: Counts, mapped: list[int], read: YearsReader) -> set[int]:
    """Those that it has counts for, or else the `mapped` ones."""
    if table.named_years() or not table.year:
        return table.named_years() or set(mapped)
    try:
        return read(table) or set(mapped)
    except InputError:
        # It is yet to be downloaded, or has a fault that the step that reads it will explain.
        return set(mapped)


def _censuses(census: Census, mapped: list[int], read: YearsReader) -> list[int]:
    tables = census.stated_tables()
    found = census.years or [year for table in tables for year in _years_of(table, mapped, read)]
    return sorted({year for year in found if any(table.covers(year) for table in tables)})


def _dated(reference: Reference, mapped: list[int], read: YearsReader) -> Reference:
    """With the years of a long table named, if it lacks some of the study's."""
    if reference.kind == "grid" or reference.counts.named_years():
        return reference
    counts = reference.counts
    if (held := _years_of(counts, mapped, read)).issuperset(mapped):
        return reference
    dated = counts.model_copy(update={"value": dict.fromkeys(sorted(held), counts.value)})
    return reference.model_copy(update={"counts": dated})


def _check_counts(census: Census, years: list[int]) -> None:
    censuses = census.years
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
    several = len(Timeline(years, census).with_counts) > 1
    if several and not all(table.is_dated() for table in census.stated_tables()):
        raise ValueError(
            "census.levels: with several years, `counts` needs a `year` column, "
            "or a `value` or `path` per year"
        )


def _check_layers(study: Resolved) -> None:
    taught = study.training_grid.files() if study.training_grid else []
    for path in filter(is_vector, taught):
        raise ValueError(f"training_grid: {path} is a vector file; a raster of counts is needed")
    layers = [study.census.outline(), study.mask, study.training_grid, *study.covariates.values()]
    if study.years == [UNDATED] and any(len(each.dates()) > 1 for each in layers if each):
        raise ValueError("years: say which year the counts are for")
    if study.sdg:
        study.sdg.built_period(study.covariates, study.years)
    for name, reference in study.reference.items():
        if len(study.years) > 1 and not reference.is_dated():
            raise ValueError(f"reference.{name}: say which year it is for, as in {{2020: ...}}")
        if not any(map(reference.covers, study.years)):
            raise ValueError(f"reference.{name}: it covers none of {listing(study.years)}")
        for own, other in product(taught, reference.files()):
            both_exist = Path(own).is_file() and Path(other).is_file()
            if own == other or (both_exist and filecmp.cmp(own, other, shallow=False)):
                raise ValueError(
                    f"training_grid: {own} is also reference.{name}, or a copy of it. A method "
                    "cannot be scored on what it learned from: give each its own area."
                )
