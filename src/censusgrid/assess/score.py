"""One row of the accuracy table."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Score:
    method: str
    year: int
    resolution: int
    protocol: Literal["held_out", "reference", "in_sample"]
    against: str
    unit_km2: float
    """The median area of the cells or units that were scored. Smaller ones score worse."""
    measures: dict[str, float]
