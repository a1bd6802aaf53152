"""What a kind of covariate supplies, and what is recorded about its layers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from censusgrid.core.arrays import Floats

Nature = Literal["level", "count", "share", "points", "lines"]
"""`points` and `lines` are raw tallies, which a method must smooth before it learns from them."""


@dataclass(frozen=True)
class Renderer:
    names: list[str]
    """One per layer; "" for a covariate's only layer."""
    nature: Nature
    source_metres: float
    """The size of the source's pixels; 0 for vectors."""
    render: Callable[[int], Floats]
    """A window's layers, NaN where the source has no data."""
    notes: list[str] = field(default_factory=list)
    blank: float | None = None
    """Of vectors, the value far from any feature. A study that has no other is a mistake."""


@dataclass(frozen=True)
class Layer:
    """One band of a finished covariate, with statistics over the study area."""

    name: str
    nature: Nature
    source_metres: float
    mean: float
    deviation: float
    minimum: float
    maximum: float
    nonzero_share: float

    @property
    def is_tally(self) -> bool:
        return self.nature in ("points", "lines")
