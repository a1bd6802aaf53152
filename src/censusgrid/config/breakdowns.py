"""Settings of the groups, such as ages, into which a level's counts are broken down."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from censusgrid.config.counts import Counts, covers
from censusgrid.config.fields import Name, OneOrMore, Yearly
from censusgrid.errors import listing


def _fit_for_metadata(name: str) -> str:
    """GeoTIFF metadata is XML, which would drop the character."""
    if min(name) < " ":
        raise ValueError("a group's name cannot hold a control character, such as a tab")
    return name


GroupName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(_fit_for_metadata),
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
        if len({frozenset(each) for each in self.groups.values() if isinstance(each, dict)}) > 1:
            raise ValueError("groups that are given by year all need the same years")
        return self

    def covers(self, year: int) -> bool:
        dated = (each for each in self.groups.values() if isinstance(each, dict))
        return covers(self, year) and all(year in each for each in dated)

    def columns(self, year: int) -> dict[str, list[str]]:
        """By group. With `by`, they are values of that column."""
        return {
            name: each[year] if isinstance(each, dict) else each
            for name, each in self.groups.items()
        }


class LevelCounts(Counts):
    """A table with one count per unit and year, and perhaps its groups."""

    breakdowns: dict[
        Name,
        Annotated[
            Breakdown,
            BeforeValidator(lambda each: each, json_schema_input_type=Breakdown | list[str]),
        ],
    ] = Field(default_factory=dict)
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
            years = {
                y for each in breakdown.groups.values() if isinstance(each, dict) for y in each
            }
            if stray := sorted(year for year in years if not covers(self, year)):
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
