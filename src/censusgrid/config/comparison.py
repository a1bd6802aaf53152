"""Settings of the other products that a study is compared with."""

from typing import Any, Literal

from pydantic import PositiveFloat, model_validator

from censusgrid.config.fields import nearest_year
from censusgrid.config.sources import Source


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
