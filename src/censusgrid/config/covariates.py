"""Settings of each kind of covariate that reads files, and the union of all kinds."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from censusgrid.config import derived
from censusgrid.config.derived import AnyKind
from censusgrid.config.fields import Name, OneOrMore, Yearly
from censusgrid.config.formulas import Formulas, names_in, uses_statistics
from censusgrid.config.sources import Composite, Source
from censusgrid.core.formats import is_vector
from censusgrid.errors import listing

ASPECTS = ["shady", "semi_shady", "sunny", "semi_sunny"]
_KINDS = {
    "from_rasters": "raster count classes bands terrain",
    "points_and_lines": "density distance",
    "polygons": "buildings",
    "derived": "formula smooth principal_component functional_zones unmix density_type",
}


class Layered(AnyKind, Source):
    """Keys of a covariate that reads one source."""

    def layer_names(self) -> list[str] | None:
        return [""]


class RasterCovariate(Layered):
    """A level, such as lights or NDVI: averaged, or interpolated from a coarser raster."""

    kind: Literal["raster"]


class CountCovariate(Layered):
    """A total per cell, such as buildings: shared out by exact overlap, so sums are kept."""

    kind: Literal["count"]
    fill: Literal["nearest"] | float = 0.0
    """What a cell without data takes. Anything but 0 adds to the sum."""


class Classified(Source):
    """A source that gives one layer per class."""

    field: Yearly[str] | None = None
    """The column of a vector file that holds the class."""
    classes: dict[Name, OneOrMore[str]] | None = None
    """Layer names and the values in each. Default: one layer per value."""

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes == {}:
            raise ValueError("`classes` is empty: list some, or leave the key out")
        return self


class LayeredByClass(Layered, Classified):
    """Keys of a covariate that has one layer per class."""

    def layer_names(self) -> list[str] | None:
        return list(self.classes) if self.classes else None


class ClassesCovariate(LayeredByClass):
    """The share of a cell in each class of a raster or of polygons."""

    kind: Literal["classes"]
    composite: Literal["max", "min"] | None = None
    """Whether the highest or lowest class of several dates counts. A mean would be no class."""


class DensityCovariate(LayeredByClass):
    """Points, or kilometres of line, per square kilometre."""

    kind: Literal["density"]
    geometry: Literal["points", "lines"] | None = None
    """Which features to use in a mixed file. Default: the more frequent."""
    bandwidth: PositiveFloat | None = None
    """Radius in metres of a quartic kernel. Default: each method smooths in its own way."""
    merge: list[Classified] = Field(default_factory=list)
    """More sources of the same things. Each adds only what those before it lack."""
    same_within: PositiveFloat = Field(default=25.0, le=1000)
    """How many metres apart two sources may draw the same point or line."""

    def layer_names(self) -> list[str] | None:
        return None if self.merge else super().layer_names()


class DistanceCovariate(LayeredByClass):
    """Metres from a cell's centre to the nearest feature."""

    kind: Literal["distance"]
    geometry: Literal["points", "lines", "polygons"] | None = None
    """Which features to use in a mixed file. Default: the most frequent."""
    limit: PositiveFloat = 5000.0
    """The distance given to cells that are farther than this from every feature."""


class BuildingsCovariate(Layered):
    """Layers measured on building footprints."""

    kind: Literal["buildings"]
    layers: OneOrMore[Literal["count", "area", "height", "volume"]] | None = None
    """Default: `count` and `area`, and the other two where `height` or `floors` is set."""
    height: Yearly[str] | None = None
    """The column of heights in metres."""
    floors: Yearly[str] | None = None
    """The column of numbers of floors, for buildings without a height."""
    floor_height: PositiveFloat = 3.0
    """Metres per floor."""
    default_height: PositiveFloat | None = None
    """Metres for a building with neither. Default: the median of the others."""

    @model_validator(mode="after")
    def _check_heights(self) -> Self:
        if {"height", "volume"} & set(self.layers or []) and not (self.height or self.floors):
            raise ValueError("the layers height and volume need the column `height` or `floors`")
        return self

    def layer_names(self) -> list[str]:
        upright = ["height", "volume"] if self.height or self.floors else []
        return list(dict.fromkeys(self.layers)) if self.layers else ["count", "area", *upright]


class Band(Source):
    """One quantity of a product that has several."""


class BandsCovariate(AnyKind):
    """An index of several rasters, worked out per pixel and date and only then averaged."""

    kind: Literal["bands"]
    bands: dict[Name, Band] = Field(min_length=1)
    """The rasters, by the name that formulas use. Their dates are paired in order."""
    formula: Formulas | None = None
    """Such as `ndvi * nir`, or layer names with a formula each. Default: a layer per band."""
    composite: Composite | None = None
    """How the results of several dates become one value. It overrides the bands' own."""

    @model_validator(mode="after")
    def _check_formulas(self) -> Self:
        for formula in self.formulas().values():
            if unknown := [name for name in names_in(formula) if name not in self.bands]:
                raise ValueError(f"no band {listing(unknown)}; there are {listing(self.bands)}")
            if uses_statistics(formula):
                raise ValueError("the study's statistics need a covariate of `kind: formula`")
        return self

    @model_validator(mode="after")
    def _share_composite(self) -> Self:
        """So that a band of several dates is a valid source by itself."""
        bands = {
            name: band.model_copy(update={"composite": self.composite or band.composite})
            for name, band in self.bands.items()
        }
        return self.model_copy(update={"bands": bands})

    def formulas(self) -> dict[str, str]:
        return self.formula or {name: repr(name) for name in self.bands}

    def layer_names(self) -> list[str]:
        return list(self.formulas())


class TerrainCovariate(Layered):
    """Layers derived from an elevation model in metres."""

    kind: Literal["terrain"]
    layers: OneOrMore[Literal["elevation", "slope", "gentle", "aspect"]] = Field(
        default=["elevation", "slope"]
    )
    """`slope` is in degrees, `gentle` a share, and `aspect` the shares of four sectors."""
    gentle_slope: PositiveFloat = 5.0
    """The steepest slope, in degrees, that counts as gentle."""

    def layer_names(self) -> list[str]:
        names = (name for each in self.layers for name in (ASPECTS if each == "aspect" else [each]))
        return list(dict.fromkeys(names))


Covariate = Annotated[
    RasterCovariate
    | CountCovariate
    | ClassesCovariate
    | DensityCovariate
    | DistanceCovariate
    | BuildingsCovariate
    | TerrainCovariate
    | BandsCovariate
    | derived.FormulaCovariate
    | derived.SmoothCovariate
    | derived.ComponentCovariate
    | derived.UnmixCovariate
    | derived.ZonesCovariate
    | derived.DensityTypeCovariate,
    Field(discriminator="kind"),
]


def module_of(spec: Covariate) -> str:
    """The module whose `draw_KIND` gives this covariate's renderer."""
    module = next(name for name, kinds in _KINDS.items() if spec.kind in kinds.split())
    if spec.kind == "classes" and is_vector(spec.files()[0]):
        module = "polygons"
    return f"censusgrid.covariates.{module}"
