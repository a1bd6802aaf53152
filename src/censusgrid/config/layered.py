"""What the settings of every kind of covariate share."""

from typing import Literal

from censusgrid.config.fields import Section


class AnyKind(Section):
    """Keys that every covariate has."""

    fill: Literal["nearest"] | float = "nearest"
    """What a cell without data takes: the nearest value, or a number."""
    intermediate: bool = False
    """Build it for other covariates to use, but keep it from the methods."""

    def references(self) -> list[str]:
        """What it is derived from, each as `covariate` or `covariate.layer`."""
        return []

    def inputs(self) -> list[str]:
        """The covariates that it is derived from."""
        return sorted({reference.partition(".")[0] for reference in self.references()})

    def layer_names(self) -> list[str] | None:
        """None where only the data can tell; "" for a covariate's only layer."""
        return None

    def parts(self) -> list[Section]:
        """The sources nested in it, whose keys may name years of their own."""
        return []

    def dates(self) -> set[int]:
        return super().dates().union(*(part.dates() for part in self.parts()))
