"""Settings of validation, of references to score against, and of products to compare with."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from censusgrid.config.census import Boundaries, Counts
from censusgrid.config.fields import OneOrMore, Section, Yearly, nearest_year
from censusgrid.config.sources import Catalogued, Source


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


class UnitsReference(Boundaries):
    """True counts for other, usually finer, polygons."""

    kind: Literal["units"]
    id: Yearly[OneOrMore[str]]
    """The column of the boundaries that holds the ids."""
    counts: Counts
    """The true counts."""

    def covers(self, year: int) -> bool:
        return self.counts.covers(year)

    def is_dated(self) -> bool:
        return self.counts.is_dated()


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
