"""Settings of validation and of the references that grids are scored against."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from censusgrid.config.census import Boundaries
from censusgrid.config.counts import Counts, census_years, covers
from censusgrid.config.fields import OneOrMore, Section, Yearly
from censusgrid.config.presets import Catalogued
from censusgrid.config.sources import Source
from censusgrid.config.timeline import YearsReader, years_of


class Validation(Section):
    """Held-out validation: hide some counts, and score how their sum is split."""

    methods: list[str] | None = None
    """Which of `methods` to validate, beside `areal`. Default: the first. `[]` turns it off."""
    folds: int = Field(default=3, ge=2, le=20)
    """In how many parts the study area is hidden."""


class GridReference(Source):
    """True counts per cell."""

    kind: Literal["grid"]

    def covers(self, year: int) -> bool:
        return not isinstance(self.path, dict) or year in self.path

    def is_dated(self) -> bool:
        return isinstance(self.path, dict)

    def settled(self, years: list[int], read: YearsReader) -> Self:
        return self


class UnitsReference(Boundaries):
    """True counts for other, usually finer, polygons."""

    kind: Literal["units"]
    id: Yearly[OneOrMore[str]]
    """The column of the boundaries that holds the ids."""
    counts: Counts
    """The true counts."""

    def covers(self, year: int) -> bool:
        return covers(self.counts, year)

    def at(self, year: int) -> Self:
        return super().at(year).model_copy(update={"counts": self.counts.at(year)})

    def is_dated(self) -> bool:
        return bool(census_years(self.counts) or self.counts.year)

    def settled(self, years: list[int], read: YearsReader) -> Self:
        """With the years of a long table named, if it lacks some of the study's."""
        held = years_of(self.counts, years, read)
        if census_years(self.counts) or held.issuperset(years):
            return self
        value = dict.fromkeys(sorted(held), self.counts.value)
        return self.model_copy(update={"counts": self.counts.model_copy(update={"value": value})})


def unscored(references: "Mapping[str, Reference]", years: list[int]) -> list[str]:
    """Says which years a long table lacks, since its config does not show that."""
    return [
        f"{year} is not scored against {name}, whose table lacks that year"
        for name, reference in references.items()
        for year in years
        if reference.kind == "units" and reference.counts.year and not reference.covers(year)
    ]


def _grid_if_catalogued(section: Any) -> Any:
    catalogued = isinstance(section, dict) and "source" in section
    return {"kind": "grid"} | section if catalogued else section


Reference = Annotated[
    GridReference | UnitsReference,
    Field(discriminator="kind"),
    BeforeValidator(
        _grid_if_catalogued, json_schema_input_type=GridReference | UnitsReference | Catalogued
    ),
]
