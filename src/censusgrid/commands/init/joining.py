"""The columns on which a table joins the boundaries. Where several could, the user is asked."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import pandas as pd

from censusgrid.errors import InputError
from censusgrid.io.labels import as_text, folded, loose
from censusgrid.io.tables.cells import readings
from censusgrid.io.tables.rows import year_of
from censusgrid.io.tables.sheets import SEARCHED_LINES, Sheet, cell_text, column_name, columns_named

PEOPLE = re.compile(
    r"pop|pob|einw|bev[oö]lk|resident|inhab|habit|inwoner|penduduk|persons|people|населен|人口"
)
_AMOUNT = re.compile(r"tot|count(?![yr])|value|wert|zahl|jumlah|gesamt|合计|总")
CODE = re.compile(r"cod[ei]|^id|id$|fips|^nr")
_ROW_NUMBER = re.compile(
    r"|#|n[or°]?\.?|s\.?no\.?|ran[gk]|row|index|(ogc_)?fid|[og]id|objectid.*|序号"
)
# A code before a name, after a prefix such as the US Census Bureau's, or last in Eurostat's keys.
_PATTERNS = [r"^(\d+)\s", r"^(\w+) ?:", r"\D(\d+)$", r",(\w+)$"]
_SPLIT_CODE_COLUMNS = 6
_CODE_PART = r"\w{0,6}"
_LISTED = 30

key = cache(loose)
"""What ids and labels are compared by. Large tables repeat them."""


def question(what: str, answers: Iterable[tuple[str, str]]) -> InputError:
    """`answers` are options, each with what it would give."""
    lines = [f"  {option}  ({outcome})" for option, outcome in answers]
    rest = [f"  and {len(lines) - _LISTED:,} more"] if lines[_LISTED:] else []
    return InputError("\n".join([f"{what} Run the command again with:", *lines[:_LISTED], *rest]))


def names_count(heading: str) -> bool:
    return bool(PEOPLE.search(folded(heading)) or _AMOUNT.search(folded(heading)))


@dataclass(frozen=True, eq=False)
class Join:
    sheet: Sheet
    cells: pd.DataFrame
    """The sheet as text, titles included, with rows and columns numbered from 0."""
    columns: list[int]
    pattern: str | None
    unit_column: str
    keys: pd.Series
    """The id of every row, as its `key`."""
    polygons: pd.Series
    """The same for every polygon."""
    is_text: bool
    """Whether the boundaries store their column as text."""

    @cached_property
    def is_code(self) -> bool:
        """Both files may hold the counts, and then these match too."""
        name = self.unit_column
        is_id = CODE.search(folded(name)) or _is_serial(self.polygons)
        return bool(is_id or (self.is_text and not names_count(name)))

    @cached_property
    def units(self) -> pd.Series:
        """The keys of the rows that have a polygon."""
        return self.keys[self.keys.isin(self.polygons)]

    @cached_property
    def merit(self) -> float:
        found = self.units.nunique()
        return float(found * math.sqrt(found / self.polygons.nunique()))

    @cached_property
    def is_serial(self) -> bool:
        """Ids such as 1, 2, 3 match any other small numbers."""
        below_header = self.keys[self.keys.str.isdecimal()]
        return self.units.str.isdecimal().all() and any(
            map(_is_serial, (self.polygons, below_header))
        )

    @cached_property
    def top(self) -> pd.DataFrame:
        """The titles and headings: the lines above the first that holds a count."""
        top = self.cells.iloc[: min(self.units.index[0], SEARCHED_LINES)]
        is_data = top.map(lambda cell: bool(readings(cell)) and not year_of(cell)).any(axis=1)
        # A first line cannot be data, although its headings may be numbers such as ages.
        return top[~(is_data & (top.index > 0)).cummax()]

    @cached_property
    def header(self) -> int:
        """The first of the lines of `top` that tell the most columns apart, or -1."""
        variety = [len(set(line) - {""}) for line in self.top.to_numpy().tolist()]
        return variety.index(max(variety)) if variety else -1

    @cached_property
    def headings(self) -> list[str]:
        return list(self.top.iloc[self.header]) if len(self.top) else []

    def name(self, column: int) -> str:
        """What a config calls the column. A run takes the first line that has this heading."""
        name = column_name(self.headings, column)
        return name if self.named(name) == [column] else column_name([], column)

    def named(self, name: str) -> list[int]:
        lines: list[list[str]] = [*self.top.to_numpy().tolist(), []]
        return next(filter(None, (columns_named(line, name) for line in lines)), [])

    def is_on(self, names: Sequence[str]) -> bool:
        return list(map(self.named, names)) == [[each] for each in self.columns]

    def agrees_with(self, other: "Join") -> bool:
        """Whether both give the same rows to the polygons, as a code and its name do."""
        if other.sheet is not self.sheet:
            return False
        pairs = pd.concat([self.units, other.units], axis=1, join="inner").itertuples(index=False)
        shared = set(pairs)
        return bool(shared) and shared <= set(zip(self.polygons, other.polygons, strict=True))


def find_joins(sheets: Sequence[Sheet], attributes: pd.DataFrame) -> list[Join]:
    """Each pair of columns that accounts for half the units or half the rows."""
    ids = {name: as_text(attributes[name]).map(key) for name in attributes}
    fewest = min(2, len(attributes))
    holders = defaultdict(list)
    for name, each in ids.items():
        if (each != "").all() and not each.str.fullmatch(r"-?\d+\.\d+").any():
            for value in set(each):
                holders[value].append(name)
    sizes = {name: each.nunique() for name, each in ids.items()}

    worded = set(attributes.select_dtypes(exclude="number"))

    joins, failures = [], []
    for sheet in sheets:
        try:
            cells = pd.DataFrame(list(sheet.lines()), dtype=object).map(cell_text)
        except InputError as error:  # Quotes look stray under a wrong delimiter.
            failures.append(error)
            continue
        for columns, pattern, texts in _candidates(cells):
            distinct = set(map(key, texts.unique()))
            found = Counter(name for value in distinct for name in holders.get(value, []))
            joins += [
                Join(
                    sheet, cells, columns, pattern, name, texts.map(key), ids[name], name in worded
                )
                for name, number in found.items()
                if number >= max(fewest, min(sizes[name], len(distinct) - 1) / 2)
            ]
    if failures and not joins:
        raise failures[0]
    return joins


def plausible(joins: list[Join]) -> list[Join]:
    """The best join, and after it those that are about as good but give other rows to the units."""
    joins = [each for each in joins if each.is_code or not names_count(each.unit_column)] or joins
    joins = [
        each
        for each in joins
        if not each.is_serial or all(map(each.agrees_with, _witnesses(each, joins)))
    ]
    best = max(each.merit for each in joins)
    distinct: list[Join] = []
    for join in sorted(joins, key=_preference, reverse=True):
        if join.merit >= 0.9 * best and not any(map(join.agrees_with, distinct)):
            distinct.append(join)
    return distinct


def may_be_chance(join: Join, joins: list[Join]) -> bool:
    """Whether the ids are small numbers, and nothing else shows that they mean the same."""
    if not join.is_serial or _witnesses(join, joins):
        return False
    headings = {folded(join.unit_column), *(folded(join.name(each)) for each in join.columns)}
    rows = join.cells.loc[join.units.index]
    has_names = rows.map(lambda cell: any(map(str.isalpha, cell))).all().any()
    is_partial = join.units.nunique() < join.polygons.nunique()
    return any(map(_ROW_NUMBER.fullmatch, headings)) or (
        len(headings) > 1 and (has_names or is_partial or not join.polygons.is_unique)
    )


def _witnesses(serial: Join, joins: list[Join]) -> list[Join]:
    """Joins on names or long codes, which do not match by chance."""
    return [
        each
        for each in joins
        if each.sheet is serial.sheet
        and not each.is_serial
        and each.units.nunique() >= max(serial.units.nunique() / 2, each.polygons.nunique() / 2)
    ]


def _preference(join: Join) -> tuple[object, ...]:
    return (
        join.merit,
        join.is_code,
        not _ROW_NUMBER.fullmatch(folded(join.unit_column)),
        join.pattern is None,
        -len(join.columns),
        join.polygons.str.contains(r"\d").all(),
        not join.is_serial,
        -join.keys.nunique(),
    )


def _is_serial(ids: pd.Series) -> bool:
    numbers = pd.to_numeric(ids.drop_duplicates(), errors="coerce")
    return bool(numbers.notna().all() and numbers.max() <= 2 * len(numbers))


def _candidates(cells: pd.DataFrame) -> Iterator[tuple[list[int], str | None, pd.Series]]:
    """Ids as they stand, cut out of longer text, or split over two columns."""
    parts = []
    for position in cells:
        texts = cells[position].astype(str)
        yield [position], None, texts
        sample = texts.iloc[:: max(len(texts) // 200, 1)]
        worded = [text for text in sample if any(map(str.isalpha, text))]
        for pattern in _PATTERNS:
            if sum(bool(re.search(pattern, text)) for text in worded) > len(sample) / 2:
                yield [position], pattern, texts.str.extract(pattern)[0].fillna("")
        if (sample.str.fullmatch(_CODE_PART) & sample.str.contains(r"\d")).mean() > 0.5:
            parts.append(position)
    for first, second in combinations(parts[:_SPLIT_CODE_COLUMNS], 2):
        yield [first, second], None, (cells[first] + cells[second]).astype(str)
