"""What a study counts."""

from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from censusgrid.config.fields import Section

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
