"""What every kind of covariate shares, and the kinds that read other covariates or the counts."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, NonNegativeFloat, PositiveFloat, Tag, model_validator

from censusgrid.config.fields import Name, OneOrMore, Section, no_such
from censusgrid.config.formulas import Formulas, names_in

Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]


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


class FormulaCovariate(AnyKind):
    """Arithmetic on other covariates, cell by cell."""

    kind: Literal["formula"]
    formula: Formulas
    """Such as `(1 - ndvi) * lights`, or layer names with a formula each."""

    def references(self) -> list[str]:
        return [name for formula in self.formula.values() for name in names_in(formula)]


class Derived(AnyKind):
    """Keys of a covariate that is made from a list of layers."""

    of: OneOrMore[str]
    """Covariates, for all their layers, or single layers as `covariate.layer`."""

    def references(self) -> list[str]:
        return self.of


class SmoothCovariate(Derived):
    """Each layer's weighted mean around a cell."""

    kind: Literal["smooth"]
    bandwidth: PositiveFloat
    """How far the kernel reaches, in metres."""
    kernel: Literal["quartic", "square", "cross_scale"] = "quartic"
    """`cross_scale` averages the means over blocks of 1, 2, 4, ... cells, at every offset."""
    top_percent: float = Field(default=100.0, gt=0, le=100)
    """Smooth only this percentage of the cells, those with the highest values."""


class ComponentCovariate(Derived):
    """The first principal component of several layers."""

    kind: Literal["principal_component"]
    standardise: bool = False
    """Divide each layer by its standard deviation first, as layers in different units need."""

    def layer_names(self) -> list[str]:
        return [""]


class PurePlaces(Section):
    """Places that hold nothing but one endmember."""

    places: list[tuple[Longitude, Latitude]] = Field(min_length=1)
    """Longitude and latitude of each. The endmember is the mean of their cells."""


Endmember = Annotated[
    Annotated[list[float], Tag("(one)")] | Annotated[PurePlaces, Tag("(places)")],
    Discriminator(lambda value: "(places)" if isinstance(value, dict | PurePlaces) else "(one)"),
]


class UnmixCovariate(Derived):
    """The fractions of pure surfaces in a spectrum: none is negative, and they add up to 1."""

    kind: Literal["unmix"]
    endmembers: dict[Name, Endmember] = Field(min_length=2, max_length=8)
    """Layer names, each with a value per layer of `of`, or with places where it is pure."""

    def layer_names(self) -> list[str]:
        return list(self.endmembers)


class ZonesCovariate(Derived):
    """Functional zones: 1 in the layer of the category that stands out most, or in `other`."""

    kind: Literal["functional_zones"]
    threshold: NonNegativeFloat = 0.5
    """The density that a category must exceed, in its own standard deviations."""
    built: str | None = None
    """A layer, such as the impervious share, that must exceed `min_built` in a zone."""
    min_built: float = 0.3
    """The value of `built` up to which a cell is not built on."""
    unbuilt: OneOrMore[str] | None = None
    """The categories, such as scenic spots, that need no built land."""

    @model_validator(mode="after")
    def _check_built(self) -> Self:
        if self.unbuilt and not self.built:
            raise ValueError("`unbuilt` needs `built`, the layer that tells built land")
        return self

    def references(self) -> list[str]:
        return [*self.of, self.built] if self.built else self.of


class DensityTypeCovariate(AnyKind):
    """1 in units whose count per square kilometre is high, else 0. Made anew for each fold."""

    kind: Literal["density_type"]
    threshold: PositiveFloat = 16_000.0
    """The count per square kilometre above which a unit is dense. The default is Beijing's."""


Covariates = Mapping[str, AnyKind]


def calendars(covariates: Covariates, name: str) -> set[frozenset[int]]:
    """The distinct sets of years that the files behind a covariate are given for."""
    spec = covariates[name]
    own = [spec.own_dates(), *(part.dates() for part in spec.parts())]
    inherited = (calendars(covariates, each) for each in spec.inputs())
    return {frozenset(years) for years in own if years}.union(*inherited)


def layers_of(name: str, covariates: Covariates) -> list[str]:
    """As other settings refer to them. Empty where only the data can tell."""
    return [f"{name}.{each}" if each else name for each in _layer_names(name, covariates)]


def _layer_names(name: str, covariates: Covariates) -> list[str]:
    """A formula gives a layer for each layer of the covariates that it names whole."""
    spec = covariates.get(name)
    if not isinstance(spec, FormulaCovariate):
        return (spec.layer_names() if spec else None) or []
    others = {key: each for key, each in covariates.items() if key != name}
    names = []
    for label, formula in spec.formula.items():
        whole = [_layer_names(each, others) for each in names_in(formula) if "." not in each]
        if not all(whole):
            return []
        suffixes = next((each for each in whole if len(each) > 1), [""])
        names += ["_".join(filter(None, [label, suffix])) for suffix in suffixes]
    return names


def reference_problem(reference: str, covariates: Covariates) -> str | None:
    name = reference.partition(".")[0]
    if name not in covariates:
        return no_such("covariate", name, covariates)
    if isinstance(covariates[name], DensityTypeCovariate):
        return f"'{name}' comes from the counts, so only methods may use it"
    layers = layers_of(name, covariates)
    if "." in reference and layers and reference not in layers:
        return no_such("layer", reference, layers)
    return None


def check_covariates(covariates: Covariates) -> None:
    if len({name.casefold() for name in covariates}) < len(covariates):
        raise ValueError("covariates: two names differ only by case")
    for name, spec in covariates.items():
        for reference in spec.references():
            if problem := reference_problem(reference, covariates):
                raise ValueError(f"covariates.{name}: {problem}")
    try:
        TopologicalSorter({name: spec.inputs() for name, spec in covariates.items()}).prepare()
    except CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise ValueError(f"covariates: none may be made from itself, but {circle}") from None
