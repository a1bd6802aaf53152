"""Settings of the census: its boundaries, tables and groups, and the grid it is spread on."""

import re
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from censusgrid.config.downloads import Downloadable
from censusgrid.config.fields import (
    Encoding,
    Files,
    Name,
    OneOrMore,
    RegularExpression,
    Section,
    Where,
    Yearly,
)
from censusgrid.config.sources import FileOptions
from censusgrid.errors import listing

Delimiter = Annotated[str, StringConstraints(pattern=r'^[^"\r\n]$')]
DecimalMark = Literal[".", ","]
RepeatRule = Literal["error", "sum", "sum_all", "once"]
Width = Annotated[int, Field(ge=0, le=30)]
MAX_NESTING = 100


def _capturing_pattern(pattern: str) -> str:
    if not re.compile(pattern).groups:
        raise ValueError("put brackets round the part that is the id, as in 'US(.+)'")
    return pattern


IdPattern = Annotated[RegularExpression, AfterValidator(_capturing_pattern)]


class Counts(Downloadable):
    """A table with one count per unit and year."""

    path: Yearly[Files] | None = None
    """The table, or several that are stacked. Without it, `value` is a column of the boundaries."""
    id: Yearly[OneOrMore[str]] | None = None
    """The column of unit ids, or several that are joined. Default: the level's `id`."""
    value: Yearly[str]
    """The column of counts. In a wide table, one per year. `column E` names one by its letter."""
    year: Yearly[str | None] = None
    """The column of years or dates, in a long table."""
    where: Where = Field(default_factory=dict)
    """Keep only rows whose columns hold one of these values."""

    sheet: Yearly[str | None] = None
    """The sheet of a workbook. Default: the only one that has the columns."""
    encoding: Yearly[Encoding] = "utf-8"
    """The encoding of a text file."""
    delimiter: Yearly[Delimiter | None] = None
    """What separates a text file's cells. Default: the header's comma, semicolon, tab or bar."""
    decimal: Yearly[DecimalMark | None] = None
    """The decimal mark. Needed where no count shows whether `1.234` is more than a thousand."""
    unknown_values: OneOrMore[str] | None = None
    """Cells that mean "unknown", such as -999, besides blanks, dots and n/a."""
    dash: Literal["unknown", "zero"] = "unknown"
    """What a dash in place of a count means. Many offices write one where nobody lives."""

    id_widths: Yearly[OneOrMore[Width] | None] = None
    """How many digits each `id` column has once its leading zeros are put back."""
    id_pattern: Yearly[IdPattern | None] = None
    """A regular expression whose bracketed groups are the id, as in `US(.+)`."""
    merge_into: dict[str, str] = Field(default_factory=dict)
    """Ids of rows, each with the unit that takes its count: zones with no polygon, old names."""
    skip_ids: OneOrMore[str] | None = None
    """Ids of rows to leave out, such as subtotals or people of no fixed abode."""

    extra_rows: Literal["error", "skip"] = "error"
    """Rows without a polygon. `skip` suits a table that covers more than the study."""
    absent_rows: Literal["error", "unknown", "zero"] = "error"
    """Polygons without a row. `unknown` suits a table that lists only the known units."""
    repeated_rows: RepeatRule | None = None
    """Several rows for one unit. `sum` adds them, but not a total to its parts.

    `sum_all` adds every row, and `once` takes the count that they all state.
    Default: `error` in a file, `once` in a column of the boundaries.
    """

    def named_years(self) -> set[int]:
        """Those for which the config names a table or a column."""
        return {*self.by_year("path"), *self.by_year("value")}

    def is_dated(self) -> bool:
        return bool(self.named_years() or self.year)

    def covers(self, year: int) -> bool:
        return all(year in years for years in map(self.by_year, ("path", "value")) if years)


def _fit_for_metadata(name: str) -> str:
    """GeoTIFF metadata is XML, which would drop the character."""
    if min(name) < " ":
        raise ValueError("a group's name cannot hold a control character, such as a tab")
    return name


GroupName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_fit_for_metadata)
]
_Groups = dict[GroupName, Yearly[OneOrMore[str]]]


def _named_after_themselves(groups: Any) -> Any:
    if not isinstance(groups, list):
        return groups
    if len(named := {str(name): name for name in groups}) < len(groups):
        raise ValueError("a group is listed twice")
    return named


class Breakdown(Counts):
    """Groups that add up to the count. Without a `path` or `url`, keys default to the level's."""

    groups: Annotated[
        _Groups,
        Field(min_length=2),
        BeforeValidator(_named_after_themselves, json_schema_input_type=_Groups | list[str]),
    ]
    """Their columns, or by name the column or columns of each, which may differ by year."""
    by: Yearly[str | None] = None
    """In a table with a row per group, the column that names it. `groups` are then its values."""
    value: Yearly[str] = ""
    """The column of counts, in a table with a row per group."""

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if self.by and not self.value:
            raise ValueError("with `by`, set `value` to the column of counts")
        if len(set(map(frozenset, self.dated_groups().values()))) > 1:
            raise ValueError("groups that are given by year all need the same years")
        return self

    def covers(self, year: int) -> bool:
        return super().covers(year) and all(year in each for each in self.dated_groups().values())

    def dated_groups(self) -> dict[str, dict[int, list[str]]]:
        groups: dict[str, Any] = self.groups
        return {name: each for name, each in groups.items() if isinstance(each, dict)}

    def own_dates(self) -> set[int]:
        return super().own_dates().union(*self.dated_groups().values())

    def columns(self, year: int) -> dict[str, list[str]]:
        """By group. With `by`, they are values of that column."""
        return self.groups | {name: each[year] for name, each in self.dated_groups().items()}


_BreakdownOrGroups = Annotated[
    Breakdown, BeforeValidator(lambda each: each, json_schema_input_type=Breakdown | list[str])
]


class LevelCounts(Counts):
    """The counts of one level, and perhaps their groups."""

    breakdowns: dict[Name, _BreakdownOrGroups] = Field(default_factory=dict)
    """Groups that each get a band, as in `sex: [female, male]`."""

    @model_validator(mode="before")
    @classmethod
    def _share_table(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("breakdowns"), dict):
            return data
        breakdowns = {name: _completed(each, data) for name, each in data["breakdowns"].items()}
        return data | {"breakdowns": breakdowns}

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for name, breakdown in self.breakdowns.items():
            years = {year for each in breakdown.dated_groups().values() for year in each}
            if stray := sorted(year for year in years if not self.covers(year)):
                raise ValueError(f"breakdowns.{name}: this level has no counts in {listing(stray)}")
            for year in years or {0}:
                used = [column for each in breakdown.columns(year).values() for column in each]
                if twice := {column for column in used if used.count(column) > 1}:
                    raise ValueError(f"breakdowns.{name}: {listing(sorted(twice))} is used twice")
        return self

    def at(self, year: int) -> Self:
        """Like counts, groups never stand in for another year."""
        breakdowns = {
            name: each.at(year).model_copy(update={"groups": each.columns(year)})
            for name, each in self.breakdowns.items()
            if each.covers(year)
        }
        return super().at(year).model_copy(update={"breakdowns": breakdowns})


def _completed(breakdown: Any, level: dict[str, Any]) -> Any:
    """With the keys of the level's table, unless it has a table of its own."""
    if not isinstance(breakdown, dict) or not breakdown.keys() & Breakdown.model_fields.keys():
        breakdown = {"groups": breakdown}
    if breakdown.get("path") or breakdown.get("url"):
        return breakdown
    table = {key: value for key, value in level.items() if key in Counts.model_fields}
    if table.get("url"):
        table.pop("path", None)
    filters = [each.get("where", {}) for each in (table, breakdown)]
    merged = all(isinstance(each, dict) for each in filters)
    return table | breakdown | ({"where": filters[0] | filters[1]} if merged else {})


class Level(Section):
    """One tier of the administrative hierarchy."""

    name: Name
    """What tables call this level."""
    id: Yearly[OneOrMore[str]]
    """The column of the boundaries that holds its ids, or several that are joined."""
    counts: LevelCounts | None = None
    """Its counts. A level without them only groups."""

    def counts_in(self, year: int) -> LevelCounts | None:
        """Unlike a covariate, a count never stands in for another year."""
        return self.counts.at(year) if self.counts and self.counts.covers(year) else None

    def at(self, year: int) -> Self:
        return super().at(year).model_copy(update={"counts": self.counts_in(year)})


class Boundaries(FileOptions):
    """A file of administrative polygons."""

    files_key: ClassVar[str] = "boundaries"

    boundaries: Yearly[Files]
    """The polygons. Rows that share an id form one unit."""


class Census(Boundaries):
    """Units and their counts."""

    levels: list[Level] = Field(min_length=1)
    """The hierarchy, from coarse to fine."""
    mismatch: Literal["error", "trust_parent", "trust_children"] = "error"
    """Which counts to keep where units or groups do not add up, as rounded counts do."""
    years: list[NonNegativeInt] = Field(default_factory=list)
    """The years that were counted. Default: those that the tables have."""
    extrapolate: bool = False
    """Allow `years` before the first census or after the last, by continuing the trend."""

    @field_validator("years")
    @classmethod
    def _check_counted(cls, years: list[int], info: ValidationInfo) -> list[int]:
        tables = [level.counts for level in info.data.get("levels", []) if level.counts]
        counted = {y for each in tables for y in {*years, *each.named_years()} if each.covers(y)}
        if tables and (uncounted := sorted(set(years) - counted)):
            choices = listing(sorted(counted), 40) or "no year"
            raise ValueError(f"no level has counts for {listing(uncounted)}, only for {choices}")
        return years

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len({level.name for level in self.levels}) < len(self.levels):
            raise ValueError("two levels have the same name")
        if not any(level.counts for level in self.levels):
            raise ValueError("at least one level needs `counts`")
        groups: dict[str, list[str]] = {}
        for table in self.stated_tables():
            for name, each in table.breakdowns.items():
                if groups.setdefault(name, list(each.groups)) != list(each.groups):
                    raise ValueError(
                        f"the breakdown '{name}' needs the same groups in the same order at every "
                        f"level: {listing(groups[name])}. Give other groups another name"
                    )
        return self

    def breakdowns(self, year: int) -> dict[str, list[str]]:
        """The groups that any level has in a census, by breakdown."""
        tables = filter(None, (level.counts_in(year) for level in self.levels))
        return {name: list(b.groups) for table in tables for name, b in table.breakdowns.items()}

    def stated_tables(self) -> list[LevelCounts]:
        """Those of any year."""
        return [level.counts for level in self.levels if level.counts]

    def at(self, year: int) -> Self:
        """All that one year reads."""
        return super().at(year).model_copy(update={"years": [], "extrapolate": False})

    def outline(self) -> "Outline":
        """The part that shapes the units, so that new counts do not rebuild them."""
        keys = [name for name, key in Boundaries.model_fields.items() if not key.exclude]
        files = {name: getattr(self, name) for name in keys}
        return Outline(**files, levels=[Level(name=lv.name, id=lv.id) for lv in self.levels])


class Outline(Boundaries):
    """A census without its counts."""

    levels: list[Level]


class GridSettings(Section):
    """The grid that all years share."""

    crs: str | None = None
    """A projected system in metres. Default: equal-area, centred on the study area."""
    resolutions: OneOrMore[PositiveInt] = Field(default=[1000, 500, 100])
    """Cell sizes in metres. Each divides the next coarser one."""
    tile_cells: PositiveInt = 40_000_000
    """About how many of the finest cells go to one job. Results do not depend on it."""

    @field_validator("resolutions")
    @classmethod
    def _check_nesting(cls, sizes: list[int]) -> list[int]:
        sizes = sorted(set(sizes), reverse=True)
        for coarse, fine in pairwise(sizes):
            if coarse % fine:
                raise ValueError(f"{fine} m cells do not nest in {coarse} m cells")
        if sizes[0] > MAX_NESTING * sizes[-1]:
            raise ValueError(f"the coarsest may be at most {MAX_NESTING} times the finest")
        return sizes
