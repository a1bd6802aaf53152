"""One row of the accuracy table."""

from dataclasses import dataclass, field
from typing import Literal

from censusgrid.core.arrays import Floats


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
    estimates: Floats | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Of a held-out score: per training zone, and NaN for one that was never hidden."""
