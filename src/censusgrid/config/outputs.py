"""Settings of what a study counts, exports and publishes."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, StringConstraints, model_validator

from censusgrid.config.fields import OneOrMore, Section

_Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


class Variable(Section):
    """What is counted, as rasters, tables and figures call it."""

    name: _Label
    """Such as `capital stock`."""
    unit: _Label = Field(default_factory=str)
    """Such as `million yuan`. Default: the name, as suits `dwellings`."""

    @model_validator(mode="before")
    @classmethod
    def _unit_from_name(cls, data: Any) -> Any:
        data = {"name": data} if isinstance(data, str) else data
        return {"unit": data["name"]} | data if isinstance(data, dict) and "name" in data else data

    @classmethod
    def population(cls) -> Self:
        return cls(name="population", unit="people")

    def tags(self) -> dict[str, str]:
        """The metadata of a raster, and the last columns of a table."""
        return {"variable": self.name, "unit": self.unit}


class Exports(Section):
    """Whole-person grids of the published method, and tables of their inhabited cells."""

    always: bool = False
    """Make them in every run, and bundle them. Otherwise the target `exports` makes them."""
    tables: bool = True
    """Whether there are tables beside the grids."""
    csv_max_cells: NonNegativeInt = 20_000_000
    """At a resolution with more cells than this, the table is GeoParquet only."""


class Publication(Section):
    """What a data repository asks of those who deposit the results."""

    authors: OneOrMore[str] | None = None
    """People or institutions to credit."""
    description: str | None = None
    """A few sentences on the study."""
    licence: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.+-]+$")] | None = None
    """The results' terms as an SPDX id, such as `CC-BY-4.0`. The inputs' terms may limit it."""
    share: list[str] = Field(default_factory=list)
    """Inputs whose maps may go into the bundle, as `compare.NAME` or `covariates.NAME`."""
    public_urls: list[str] = Field(default_factory=list)
    """Inputs whose `url` may be published, named as in `inputs.csv`, and perhaps `catalogue`."""
