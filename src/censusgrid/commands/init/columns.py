"""Which columns and rows of a joined table hold the counts. A real choice is the user's."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from censusgrid.commands.init.joining import CODE, PEOPLE, Join, key, names_count, question
from censusgrid.errors import InputError, listing
from censusgrid.io.labels import folded
from censusgrid.io.tables.cells import readings
from censusgrid.io.tables.repeats import MOST_LABELS, dimensions
from censusgrid.io.tables.rows import year_of
from censusgrid.io.tables.totals import (
    Rounding,
    Sums,
    UnclearTotalError,
    is_called_total,
)

_SEX = re.compile(r"male|women|^men|männ|weibl|[男女]")
_RATE = re.compile(r"densi|dens$|dicht|ratio(?!n)|share|percent|%|比")
_NO_COUNT = re.compile(
    rf"{_RATE.pattern}|dens|area|fl[aä]+e?che|面积|leng|margin|household|{CODE.pattern}|^year$|^jahr$"
)
_DATE_OF_THE_FILE = re.compile(r"updat|modif|publi|releas|revis|vintage|version|download|extract")
_MOST_YEARS = 3
_MOST_COMPARED = 100
# Insee's total is its usual residents and a few people who are also counted elsewhere.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Answers:
    """What the options of `init` say about the table."""

    id: Sequence[str] = ()
    unit_id: str | None = None
    count: Sequence[str] = ()
    year: Sequence[int] = ()
    where: Mapping[str, list[str]] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str = "utf-8"
    skips_extra_rows: bool = False


@dataclass(frozen=True)
class Layout:
    join: Join
    answers: Answers
    id_columns: frozenset[int] = frozenset()
    """Other columns that hold ids, such as those of coarser levels."""

    def settings(self) -> dict[str, object]:
        """Those of `counts` that choose the cells."""
        name, values = self.join.name, self._values
        ids = [name(each) for each in self.join.columns]
        chosen = {
            "id": ids if ids[1:] else ids[0],
            "id_pattern": self.join.pattern,
            "year": None if self._year_column is None else name(self._year_column),
            "value": name(values[0]) if 0 in values else {y: name(c) for y, c in values.items()},
            "where": {name(column): labels for column, labels in self._where.items()},
            "repeated_rows": any(each[1:] for each in self.answers.where.values()) and "sum",
        }
        return {setting: value for setting, value in chosen.items() if value}

    def years(self) -> list[int]:
        """Those to map; none if neither the table nor the user names one."""
        if self._year_column is None:
            return sorted(self.answers.year if 0 in self._values else self._values)
        dates = self._dates
        for column, labels in self._where.items():
            dates = dates[self._rows[column].map(key).isin(map(key, labels))]
        totals = self._totals(dates, self._values[0])
        return self._chosen_years({int(year): total for year, total in totals.items()})

    def column(self, name: str) -> int:
        join, found = self.join, self.join.named(name)
        if len(found) != 1 or found[0] not in join.cells:
            raise InputError(
                f"{join.sheet.source} has no single column '{name}'. "
                f"Its columns are: {listing(map(join.name, join.cells), limit=30)}."
            )
        return found[0]

    def total(self) -> str:
        """Of the likeliest count, to tell one join from another."""
        if self.numbers.empty:
            return ""
        likely = self.numbers[self._candidates()].sum().idxmax()
        return f", {self._sum(likely)} in {self.join.name(likely)}"

    @property
    def counts(self) -> pd.Series:
        return self.numbers[self._values[max(self._values)]]

    @cached_property
    def numbers(self) -> pd.DataFrame:
        """The columns that hold mostly numbers, and are neither ids nor years."""
        columns, named = {}, list(map(self.column, self.answers.count))
        for column, cells in self._rows.items():
            if column in named or column not in {*self.join.columns, self._year_column}:
                found = {cell: readings(cell).values() for cell in cells.unique()}
                numbers = cells.map({c: max(each, default=np.nan) for c, each in found.items()})
                if column in named or numbers.notna().mean() > 0.25:
                    columns[column] = numbers.astype(float)
        return pd.DataFrame(columns)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        rows = self.join.cells.loc[self.join.units.index]
        for name, wanted in self.answers.where.items():
            cells = rows[self.column(name)]
            if (rows := rows[cells.map(key).isin(map(key, wanted))]).empty:
                raise InputError(
                    f"'{name}' is never {listing(wanted)}. It holds: {listing(cells.unique(), 30)}."
                )
        return rows

    @cached_property
    def _units(self) -> pd.Series:
        return self.join.units[self._rows.index]

    @cached_property
    def _year_column(self) -> int | None:
        """Counts can look like years too, but they are neither all alike nor listed by unit."""
        labels = map(self._label, self._rows)
        in_headings = {year_of(label) for label in labels if names_count(label)} - {None}
        found = {}
        for column, cells in self._rows.drop(columns=self.join.columns).items():
            years = {cell: year_of(cell) for cell in cells.unique()[:1000]}
            name = folded(self.join.name(column))
            if None in years.values() or PEOPLE.search(name) or _DATE_OF_THE_FILE.search(name):
                continue
            # Beside "Population 2011", a column that says 2024 throughout dates something else.
            if len(years) == 1 and in_headings - set(years.values()):
                continue
            per_unit = cells.groupby(self._units).nunique()
            if len(years) == 1 or per_unit.mean() > len(years) / 2 + (len(years) == 2) / 4:
                found[int(column)] = set(years.values())
        found = {c: years for c, years in found.items() if years >= set(self.answers.year)} or found
        most = max(map(len, found.values()), default=0)
        best = {min(filter(None, each)): c for c, each in found.items() if len(each) == most}
        if len(best) > 1:
            raise question(
                "Several columns could date the counts.",
                ((f"--year {year}", self.join.name(column)) for year, column in best.items()),
            )
        return next(iter(best.values()), None)

    @cached_property
    def _dates(self) -> pd.Series:
        if self._year_column is None:
            return pd.Series(0, self._rows.index)
        cells = self._rows[self._year_column]
        return cells.map({cell: year_of(cell) for cell in cells.unique()})

    @cached_property
    def _values(self) -> dict[int, int]:
        """The column of counts by the year in its heading, or under 0."""
        if self.numbers.empty:
            raise InputError(f"{self.join.sheet.source} has no column of numbers beside its ids.")
        wanted = self.answers.year
        columns = [self.column(each) for each in self.answers.count] or self._candidates()
        if any(self._year(each) in wanted for each in columns):
            columns = [each for each in columns if self._year(each) in {0, *wanted}]
        by_year: dict[int, list[int]] = {}
        for column in columns:
            by_year.setdefault(self._year(column), []).append(column)
        chosen = {year: self._total_among(each) for year, each in by_year.items()}
        values = {year: column for year, column in chosen.items() if column is not None}
        families = {re.sub(r"\d+", "", self._label(each)) for each in values.values()}
        is_series = 0 not in chosen and (len(families) == 1 or self.answers.count)
        is_rate = any(_RATE.search(folded(self._label(each))) for each in values.values())
        is_settled = len(values) == len(chosen) and (is_series or len(values) == 1)
        if not is_settled or (is_rate and not self.answers.count):
            raise self._count_question(columns if wanted else list(self.numbers))
        if 0 in values:
            if self._year_column is None and wanted[1:]:
                raise InputError("The count's heading names no year, so give --year only once.")
            return values
        years = self._chosen_years({year: self._sum(column) for year, column in values.items()})
        return {year: values[year] for year in years}

    def _count_question(self, columns: list[int]) -> InputError:
        def answer(column: int) -> tuple[str, str]:
            name = self.join.name(column)
            label = " / ".join(cell for cell in self._headings(column) if cell != name)
            return f"--count {shlex.quote(name)}", f"{label}: " * bool(label) + self._sum(column)

        return question(
            f"Which column of {self.join.sheet.source} is the count? Give one per year.",
            map(answer, sorted(columns, key=lambda each: -self.numbers[each].sum())),
        )

    def _chosen_years(self, totals: dict[int, str]) -> list[int]:
        years = sorted(set(self.answers.year) or totals)
        is_asked = self.answers.year or (self.answers.count and self._year_column is None)
        if not set(years) <= set(totals) or (len(years) > _MOST_YEARS and not is_asked):
            raise question(
                f"Which of the years in {self.join.sheet.source} should be mapped? Give any.",
                ((f"--year {year}", totals[year]) for year in sorted(totals, reverse=True)),
            )
        return years

    def _candidates(self) -> list[int]:
        """The columns of numbers, but for those that are plainly not the whole count."""
        labels = {column: folded(self._label(column)) for column in self.numbers}
        named = {c for c, label in labels.items() if names_count(label)}
        numbered = {c for c in set(labels) - named if self._is_numbering(c)}
        aside = {c for c, label in labels.items() if _NO_COUNT.search(label) or _SEX.search(label)}
        left = [c for c in labels if c not in aside | numbered | (self.id_columns - named)]
        sums, is_whole = self.numbers.sum(), (self.numbers.fillna(0) % 1 == 0).all()
        # A heading may mislead, so no people are set aside who outnumber those that are left.
        people = [c for c in aside if is_whole[c] and (c in named or _SEX.search(labels[c]))]
        has_count = any(each in named or self._year(each) for each in left)
        if has_count and not (sums[people] > sums[left].max()).any():
            return left
        return [c for c in labels if c not in numbered] or list(labels)

    def _is_numbering(self, column: int) -> bool:
        """Whether it numbers the rows, or the groups of each unit as 1 and 2 do the sexes."""
        numbers = self.numbers[column]
        if sorted(numbers - numbers.min()) == list(range(len(numbers))):
            return len(numbers) > 3
        per_unit = numbers.groupby(self._units).nunique()
        return bool(len(per_unit) > 3 and 1 < per_unit.min() == numbers.nunique())

    def _total_among(self, columns: list[int]) -> int | None:
        """The only column, or the one that all the others break down."""
        whole, *parts = sorted(columns, key=lambda each: -self.numbers[each].sum())
        if not parts:
            return whole
        # The US Census Bureau labels a part by extending the label of its total.
        stem = self._headings(whole)[-1].rstrip(":") if self._headings(whole) else ""
        if all(re.search(f"(^| ){re.escape(stem)}:?!!", self._label(each)) for each in parts):
            return whole
        sums = self.numbers[columns].sum()
        if sums[parts[0]] > _NEARLY_ALL * sums[whole] or len(columns) > _MOST_COMPARED:
            return None
        at = _grand_total(self.numbers[columns].rename(columns=self.join.name))
        return None if at is None else columns[at]

    @cached_property
    def _where(self) -> dict[int, list[str]]:
        """In a table by sex, age or indicator, the rows that hold the totals."""
        where = {self.column(name): wanted for name, wanted in self.answers.where.items()}
        in_years = self._dates.isin([0, *self.answers.year]) | (not self.answers.year)
        if not in_years.any():
            return where
        ignored = [*self.join.columns, *self._values.values()]
        rows = self._rows[in_years].drop(columns=ignored).rename(columns=str)
        lines = self._units[in_years] + " " + self._dates[in_years].astype(str)
        names = dimensions(rows, lines)
        for name in names:
            column, labels = int(name), rows[name]
            if column in where or labels.nunique() > min(len(labels) / 2, MOST_LABELS):
                continue
            others = [lines[rows.index], *(rows[each] for each in names if each != name)]
            counts = self.counts[rows.index].groupby([*others, labels]).sum(min_count=1).unstack()
            at = _grand_total(counts)
            if at is None and counts.columns.map(is_called_total).to_numpy().sum() == 1:
                largest = int(counts.sum().argmax())
                at = largest if is_called_total(counts.columns[largest]) else None
            if at is None:
                latest = labels[self._dates[rows.index] == self._dates[rows.index].max()]
                totals = self._totals(latest, self._values[max(self._values)])
                raise question(
                    f"{self.join.sheet.source} has several rows for a unit. Which hold the count? "
                    "Give several to add them up.",
                    (
                        (f"--where {shlex.quote(f'{self.join.name(column)}={label}')}", total)
                        for label, total in totals.items()
                    ),
                )
            where[column] = [counts.columns[at]]
            rows = rows[labels == counts.columns[at]]
        return where

    def _headings(self, column: int) -> list[str]:
        """From the top down. A title stands alone on its line, and is none of them."""
        top = self.join.top
        is_heading = ((top != "").sum(axis=1) > 1) | (top.index >= self.join.header)
        return [cell for cell in top.loc[is_heading, column] if cell]

    def _label(self, column: int) -> str:
        return " ".join(self._headings(column))

    def _year(self, column: int) -> int:
        return 0 if self._year_column is not None else year_of(self._label(column)) or 0

    def _sum(self, column: int) -> str:
        return f"{self.numbers[column].sum():,.12g}"

    def _totals(self, groups: pd.Series, column: int) -> dict[str, str]:
        sums = self.numbers[column][groups.index].groupby(groups).sum()
        return {str(group): f"{total:,.12g}" for group, total in sums.items()}


def _grand_total(counts: pd.DataFrame) -> int | None:
    """The position of the column that is the sum of all the others, however they nest."""
    values = counts.to_numpy(float)
    try:
        outermost = Sums(values, list(counts), Rounding(values)).outermost()
    except UnclearTotalError:
        return None
    held = [at for at in outermost if np.nansum(values[:, at])]
    return held[0] if len(held) == 1 else None
