"""Settings of SDG indicator 11.3.1, and the checks on its built-up land."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveFloat, ValidationInfo

from censusgrid.config.derived import Covariates, layers_of, reference_problem
from censusgrid.config.fields import OneOrMore, Section, nearest_year
from censusgrid.errors import listing

Unit = Literal["share", "percent", "m2"]

_USUAL_NAMES = ["built", "built_up", "urban", "impervious", "artificial", "built_surface"]
_KINDS_OF_SHARES = {"classes", "unmix", "functional_zones"}
_MEANS: list[Unit] = ["share", "percent"]
_POSSIBLE_UNITS: dict[str, list[Unit]] = {
    "count": ["m2"],
    "raster": _MEANS,
    "bands": _MEANS,
    "formula": [*_MEANS, "m2"],
}


class Sdg(Section):
    """SDG indicator 11.3.1: the land consumption rate over the population growth rate."""

    built: OneOrMore[str] | None = None
    """A covariate or `covariate.layer`, or several to add. Default: one like `built` or `urban`."""
    unit: Unit | None = None
    """What a cell of it holds. Needed for the kinds `raster`, `bands`, `formula` and `count`."""
    years: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """Two of the study's years. Default: its first and last."""
    land_rate: Literal["linear", "log"] = "linear"
    """The UN's (end ÷ start - 1) per year, or ln(end ÷ start) per year as in older papers."""
    min_count: PositiveFloat = 1.0
    """A cell or unit with a lower count is uninhabited, and has no growth rate."""

    def period(self, study_years: Sequence[int]) -> tuple[int, int]:
        years = self.years or study_years
        return min(years), max(years)

    def covariates(self) -> list[str]:
        return sorted({each.partition(".")[0] for each in self.built or []})

    def built_period(self, covariates: Covariates, study_years: Sequence[int]) -> tuple[int, int]:
        """The years that the built-up land is of. Raises if the study cannot give two."""
        period = self.period(study_years)
        if absent := set(period) - set(study_years):
            raise ValueError(
                f"sdg.years: {listing(sorted(absent))} is not among `years`, which are "
                f"{listing(study_years, 40)}"
            )
        if period[0] == period[1]:
            raise ValueError(f"sdg: it needs two years, but has only {period[0] or 'one'}")
        spans = {span for name in self.covariates() for span in _spans(covariates, name, period)}
        if not spans:
            raise ValueError(
                f"sdg.built: {listing(self.built or [])} is the same in {period[0]} and "
                f"{period[1]}. Give it a `path` for each year"
            )
        return spans.pop() if len(spans) == 1 else period


def _spans(covariates: Covariates, name: str, period: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """The years of the files behind a covariate, where they differ."""
    spec, (start, end) = covariates[name], period
    if spec.at(start) != spec.at(end):
        yield nearest_year(spec.dates(), start), nearest_year(spec.dates(), end)
    for each in spec.inputs():
        yield from _spans(covariates, each, period)


def _expanded(section: Any) -> Any:
    """`true` takes every default, and a text or a list stands for `built`."""
    if isinstance(section, bool):
        return {} if section else None
    return {"built": section} if isinstance(section, str | list) else section


def _settled(sdg: Sdg | None, info: ValidationInfo) -> Sdg | None:
    """With `built` and `unit` filled in."""
    if sdg is None or (covariates := info.data.get("covariates")) is None:
        return sdg
    built = list(dict.fromkeys(sdg.built or [_usual_layer(covariates)]))
    unit, *others = {_unit_of(each, covariates, sdg.unit) for each in built}
    if others:
        raise ValueError(f"{listing(built)} differ in unit, so they cannot be added")
    return sdg.model_copy(update={"built": built, "unit": unit})


def _usual_layer(covariates: Covariates) -> str:
    layers = [
        layer
        for name, spec in covariates.items()
        for layer in (layers_of(name, covariates) if spec.layer_names() else [name])
    ]
    for usual in _USUAL_NAMES:
        if len(named := [each for each in layers if each.rpartition(".")[2] == usual]) == 1:
            return named[0]
        if named:
            break
    raise ValueError(f"set `built` to the built-up land; there are {listing(layers, 40) or 'none'}")


def _unit_of(reference: str, covariates: Covariates, stated: Unit | None) -> Unit:
    if problem := reference_problem(reference, covariates):
        raise ValueError(problem)
    name, _, layer = reference.partition(".")
    spec: Any = covariates[name]
    if not layer and len(layers := layers_of(name, covariates)) > 1:
        choices = listing(layers, 40)
        raise ValueError(f"'{name}' has several layers. Name the built-up ones: {choices}")
    known: Unit | None = "share" if spec.kind in _KINDS_OF_SHARES else None
    is_footprint = spec.kind == "buildings" and (layer or spec.layer_names()[0]) == "area"
    product = spec.source if spec.kind == "count" else None
    if is_footprint or product == "ghsl_built_surface":
        known = "m2"
    possible = [known] if known else [] if product else _POSSIBLE_UNITS.get(spec.kind, [])
    if not possible:
        raise ValueError(f"'{reference}' is neither a share of land nor an area")
    if (unit := stated or known) in possible:
        return unit
    advice = " (square metres per pixel need `kind: count`)" if possible == _MEANS else ""
    raise ValueError(
        f"if '{reference}' is built-up land, set `unit` to {' or '.join(possible)}{advice}"
    )


SdgSetting = Annotated[
    Sdg | None,
    BeforeValidator(_expanded, json_schema_input_type=Sdg | bool | str | list[str] | None),
    AfterValidator(_settled),
]
