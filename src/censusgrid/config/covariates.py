"""Settings of each kind of covariate."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from censusgrid.config.fields import Name, OneOrMore, Yearly
from censusgrid.config.sources import Source


class Layered(Source):
    """Keys that every covariate has."""

    fill: Literal["nearest"] | float = "nearest"
    """What a cell without data takes: the nearest value, or a number."""


class RasterCovariate(Layered):
    """A level, such as lights or NDVI: averaged, or interpolated from a coarser raster."""

    kind: Literal["raster"]
    scale: float = 1.0
    """Multiplies the stored values."""
    offset: float = 0.0
    """Is added after `scale`."""


class CountCovariate(Layered):
    """A total per cell, such as buildings: shared out by exact overlap, so sums are kept."""

    kind: Literal["count"]
    scale: float = 1.0
    """Multiplies the stored values."""
    fill: Literal["nearest"] | float = 0.0
    """What a cell without data takes. Anything but 0 adds to the sum."""


class Classified(Layered):
    """Keys of a covariate that has one layer per class."""

    field: Yearly[str] | None = None
    """The column of a vector file that holds the class."""
    classes: dict[Name, OneOrMore[str]] | None = None
    """Layer names and the values in each. Default: one layer per value."""

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes == {}:
            raise ValueError("`classes` is empty: list some, or leave the key out")
        return self


class ClassesCovariate(Classified):
    """The share of a cell in each class of a raster or of polygons."""

    kind: Literal["classes"]


class DensityCovariate(Classified):
    """Points, or kilometres of line, per square kilometre."""

    kind: Literal["density"]
    geometry: Literal["points", "lines"] | None = None
    """Which features to use in a mixed file. Default: the more frequent."""
    bandwidth: PositiveFloat | None = None
    """Radius in metres of a quartic kernel. Default: each method smooths in its own way."""


class TerrainCovariate(Layered):
    """Layers derived from an elevation model in metres."""

    kind: Literal["terrain"]
    layers: OneOrMore[Literal["elevation", "slope", "gentle", "aspect"]] = Field(
        default=["elevation", "slope"]
    )
    """`slope` is in degrees, `gentle` a share, and `aspect` the shares of four sectors."""
    gentle_slope: PositiveFloat = 5.0
    """The steepest slope, in degrees, that counts as gentle."""


Covariate = Annotated[
    RasterCovariate | CountCovariate | ClassesCovariate | DensityCovariate | TerrainCovariate,
    Field(discriminator="kind"),
]
