"""Which columns of a joined table hold the counts and their years."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from censusgrid.census.table_header import SEARCHED_LINES, letters
from censusgrid.census.table_numbers import readings
from censusgrid.census.table_rows import year_of
from censusgrid.errors import InputError, listing
from censusgrid.propose.headings import countlike
from censusgrid.propose.joining import Join
from censusgrid.propose.lines import Setting
from censusgrid.retrieve.labels import positions

_SAMPLE = 300
_MOST_CATEGORIES = 200


@dataclass(frozen=True)
class Layout:
    join: Join
    source: str

    def settings(self) -> list[Setting]:
        """Of `counts`, but for its path."""
        names = [self._name(column) for column in self.join.columns]
        settings = [*self.join.sheet.settings, Setting("id", names if names[1:] else names[0])]
        if self.join.pattern:
            settings.append(
                Setting("id_pattern", self.join.pattern, "Cuts the id out of its cell.")
            )
        if self._year_column is not None:
            settings.append(Setting("year", self._name(self._year_column)))
        return [*settings, self._value(), *self._where()]

    def years(self) -> list[int]:
        """All that the table has; none if it names none."""
        if self._year_column is None:
            return sorted(self._by_year)
        return sorted(set(filter(None, map(year_of, self._rows[self._year_column].unique()))))

    def chosen_years(self) -> list[int]:
        """A long series is not mapped unasked."""
        years = self.years()
        return years if len(years) <= 3 else years[-1:]

    def _value(self) -> Setting:
        by_year = {
            year: self._name(self._by_year[year]) for year in self.chosen_years() if self._by_year
        }
        others = [
            self._name(each) for each in self._ranked[1:] if each not in self._by_year.values()
        ]
        comment = f"Is this the count? Other numbers: {listing(others, 5)}." if others else ""
        return Setting("value", by_year or self._name(self._ranked[0]), comment)

    def _where(self) -> list[Setting]:
        """For a table with a row per sex, age or indicator, the one that looks like the total."""
        keys = self.join.units.to_frame("unit")
        if self._year_column is not None:
            keys["year"] = self._rows[self._year_column]
        if not keys.duplicated().any():
            return []
        options = [
            (len(members), countlike(label), -len(label), column, label)
            for column in self._rows
            if self._rows[column].nunique() <= _MOST_CATEGORIES
            for label, members in keys.groupby(self._rows[column])
            if countlike(label) > 0 and not members.duplicated().any()
        ]
        if not options:
            return []
        *_, column, label = max(options)
        others = listing(sorted(set(self._rows[column]) - {label}), 3)
        return [
            Setting("where", {self._name(column): label}, f"Are these the rows? Others: {others}.")
        ]

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self.join.sheet.cells.loc[self.join.units.index]

    @cached_property
    def _sample(self) -> pd.DataFrame:
        rows = self._rows.drop(columns=self.join.columns)
        return rows.iloc[:: max(len(rows) // _SAMPLE, 1)]

    @cached_property
    def _year_column(self) -> int | None:
        """Counts can look like years too, but then they do not recur."""
        for column, cells in self._sample.items():
            if all(map(year_of, cells)) and self._rows[column].nunique() <= len(self._rows) / 2:
                return int(column)
        return None

    @cached_property
    def _sums(self) -> dict[int, float]:
        """Of the sample, for each column that holds mostly numbers."""
        sums = {}
        for column, cells in self._sample.items():
            numbers = [max(found.values()) for cell in cells if (found := readings(cell))]
            if column != self._year_column and len(numbers) > len(cells) / 4:
                sums[column] = sum(numbers)
        if not sums:
            raise InputError(f"{self.source} has no column of numbers beside its ids.")
        return sums

    @cached_property
    def _top(self) -> pd.DataFrame:
        """The titles and the header, which is the last row of them."""
        top = self.join.sheet.cells.iloc[: min(self._rows.index[0], SEARCHED_LINES)]
        best = 0, 0
        for number, row in top.iterrows():
            cells = [cell for cell in row[list(self._sums)] if cell]
            if any(readings(cell) and not year_of(cell) for cell in cells):
                break
            best = max(best, (len(set(cells)), number + 1))
        return top.iloc[: best[1]]

    @cached_property
    def _ranked(self) -> list[int]:
        # A merged heading stands in the first of its columns.
        labels = {column: " ".join(self._top[column]) for column in self._sums}
        return sorted(self._sums, key=lambda each: (-countlike(labels[each]), -self._sums[each]))

    @cached_property
    def _by_year(self) -> dict[int, int]:
        """In a wide table, the columns headed like the best but for the year."""

        def family(column: int) -> str:
            return re.sub(r"\d+", "", self._heading(column))

        best = self._ranked[0]
        if self._year_column is not None or not year_of(self._heading(best)):
            return {}
        years = {each: year_of(self._heading(each)) for each in reversed(self._ranked)}
        return {year: each for each, year in years.items() if year and family(each) == family(best)}

    def _heading(self, column: int) -> str:
        return str(self._top[column].iloc[-1]) if len(self._top) else ""

    def _name(self, column: int) -> str:
        heading = self._heading(column)
        if heading and len(positions(list(self._top.iloc[-1]), heading)) == 1:
            return heading
        return f"column {letters(column)}"
