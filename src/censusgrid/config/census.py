"""Settings of the census and of the grid it is spread on."""

from itertools import pairwise
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from censusgrid.config.breakdowns import LevelCounts
from censusgrid.config.counts import covers
from censusgrid.config.fields import Files, Name, OneOrMore, Section, Yearly
from censusgrid.config.sources import FileOptions
from censusgrid.errors import listing

MAX_NESTING = 100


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
        return self.counts.at(year) if self.counts and covers(self.counts, year) else None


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

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len({level.name for level in self.levels}) < len(self.levels):
            raise ValueError("two levels have the same name")
        if not any(level.counts for level in self.levels):
            raise ValueError("at least one level needs `counts`")
        groups: dict[str, list[str]] = {}
        for level in self.levels:
            for name, each in level.counts.breakdowns.items() if level.counts else []:
                if groups.setdefault(name, list(each.groups)) != list(each.groups):
                    raise ValueError(
                        f"the breakdown '{name}' needs the same groups in the same order at every "
                        f"level: {listing(groups[name])}. Give other groups another name"
                    )
        return self

    def breakdowns(self, year: int) -> dict[str, list[str]]:
        """The groups that any level has in a census, by breakdown."""
        tables = filter(None, self.tables(year))
        return {name: list(b.groups) for table in tables for name, b in table.breakdowns.items()}

    def stated_tables(self) -> list[LevelCounts]:
        """Those of any year."""
        return [level.counts for level in self.levels if level.counts]

    def tables(self, year: int) -> list[LevelCounts | None]:
        """Per level."""
        return [level.counts_in(year) for level in self.levels]

    def at(self, year: int) -> Self:
        """All that one year reads."""
        levels = [
            level.at(year).model_copy(update={"counts": counts})
            for level, counts in zip(self.levels, self.tables(year), strict=True)
        ]
        alone = {"levels": levels, "years": [], "extrapolate": False}
        return super().at(year).model_copy(update=alone)

    def outline(self) -> "Outline":
        """The part that shapes the units, so that new counts do not rebuild them."""
        keys = [name for name, key in Boundaries.model_fields.items() if not key.exclude]
        files = {name: getattr(self, name) for name in keys}
        return Outline(**files, levels=[Level(name=lv.name, id=lv.id) for lv in self.levels])


class Outline(Boundaries):
    """A census without its counts."""

    levels: list[Level]

    def dates(self) -> set[int]:
        return super().dates().union(*(level.dates() for level in self.levels))

    def at(self, year: int) -> Self:
        return super().at(year).model_copy(update={"levels": [lv.at(year) for lv in self.levels]})


class GridSettings(Section):
    """The lattice that all years share."""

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
