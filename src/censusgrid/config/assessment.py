"""Settings of validation, of references to score against, and of products to compare with."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from censusgrid.config.census import Boundaries, Counts, census_years, covers
from censusgrid.config.fields import OneOrMore, Section, Yearly, nearest_year
from censusgrid.config.sources import Catalogued, Source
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
        return not self.is_dated() or year in self.by_year("path")

    def is_dated(self) -> bool:
        return bool(self.by_year("path"))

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


class ComparedProduct(Source):
    """Someone else's raster of counts per cell, such as WorldPop."""

    scale: PositiveFloat | None = None
    """Multiplies the stored values. Default: the scale that each file states, or 1."""
    gaps: Literal["unknown", "empty"] = "unknown"
    """Whether land without data is left out, or has nobody on it. With `source`: `empty`."""

    @model_validator(mode="before")
    @classmethod
    def _gaps_of_the_catalogue(cls, data: Any) -> Any:
        """Its products give no value to water, or to any land that they take to be unsettled."""
        return {"gaps": "empty"} | data if isinstance(data, dict) and data.get("source") else data

    def year_for(self, year: int) -> int | None:
        return nearest_year(self.dates(), year) if self.dates() else None
