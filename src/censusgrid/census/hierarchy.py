"""Which unit lies in which."""

from dataclasses import dataclass

from censusgrid.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Tier:
    name: str
    ids: list[str]
    of_unit: Ints
    """For each finest unit, its index in `ids`."""


@dataclass(frozen=True)
class Hierarchy:
    tiers: list[Tier]
    """From coarse to fine. A "unit" is a member of the last."""
    centres: Floats
    """x and y of each unit."""

    @property
    def units(self) -> int:
        return len(self.tiers[-1].ids)
