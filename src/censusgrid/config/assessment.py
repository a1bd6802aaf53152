"""Settings of validation and of the references that grids are scored against."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from censusgrid.config.census import Boundaries
from censusgrid.config.counts import Counts, census_years, covers
from censusgrid.config.fields import OneOrMore, Section, Yearly
from censusgrid.config.presets import Catalogued
from censusgrid.config.sources import Source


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
