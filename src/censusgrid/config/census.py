"""Settings of the census and of the grid it is spread on."""

from itertools import pairwise
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from censusgrid.config.counts import Counts
from censusgrid.config.fields import Files, Name, OneOrMore, Section, Yearly
from censusgrid.config.sources import FileOptions

MAX_NESTING = 100


def census_years(counts: Counts) -> set[int]:
    return {year for key in (counts.path, counts.value) if isinstance(key, dict) for year in key}


def covers(counts: Counts, year: int) -> bool:
    return all(year in key for key in (counts.path, counts.value) if isinstance(key, dict))


class Level(Section):
    """One tier of the administrative hierarchy."""

    name: Name
    """What tables call this level."""
    id: Yearly[OneOrMore[str]]
    """The column of the boundaries that holds its ids, or several that are joined."""
    counts: Counts | None = None
    """Its counts. A level without them only groups."""

    def counts_in(self, year: int) -> Counts | None:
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
    """Which counts to keep where units do not add up to their parent, as rounded counts do."""

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len({level.name for level in self.levels}) < len(self.levels):
            raise ValueError("two levels have the same name")
        if not any(level.counts for level in self.levels):
            raise ValueError("at least one level needs `counts`")
        return self

    def tables(self, year: int) -> list[Counts | None]:
        """Per level."""
        return [level.counts_in(year) for level in self.levels]

    def at(self, year: int) -> Self:
        """All that one year reads."""
        levels = [
            level.at(year).model_copy(update={"counts": counts})
            for level, counts in zip(self.levels, self.tables(year), strict=True)
        ]
        return super().at(year).model_copy(update={"levels": levels})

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
