"""Which covariate is made from which, and so for which years each is built."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from censusgrid.config.derived import DensityTypeCovariate
from censusgrid.config.fields import Section
from censusgrid.config.layered import AnyKind
from censusgrid.errors import listing

Covariates = Mapping[str, AnyKind]


def no_such(kind: str, name: str, known: Collection[str]) -> str:
    """What to say of a name that is not among the choices."""
    guess = "".join(f" (did you mean '{each}'?)" for each in get_close_matches(name, known, n=1))
    return f"no {kind} '{name}'{guess}; there are {listing(known, 40) or 'none'}"


def check_lineage(covariates: Covariates) -> None:
    for name, spec in covariates.items():
        for reference in spec.references():
            if problem := reference_problem(reference, covariates):
                raise ValueError(f"covariates.{name}: {problem}")
    try:
        TopologicalSorter({name: spec.inputs() for name, spec in covariates.items()}).prepare()
    except CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise ValueError(f"covariates: none may be made from itself, but {circle}") from None


def reads_counts(spec: AnyKind) -> bool:
    return isinstance(spec, DensityTypeCovariate)


def calendars(covariates: Covariates, name: str) -> set[frozenset[int]]:
    """The distinct sets of years that the files behind a covariate are given for."""
    spec = covariates[name]
    own = [Section.dates(spec), *(part.dates() for part in spec.parts())]
    inherited = (calendars(covariates, each) for each in spec.inputs())
    return {frozenset(years) for years in own if years}.union(*inherited)


def reference_problem(reference: str, covariates: Covariates) -> str | None:
    name = reference.partition(".")[0]
    if name not in covariates:
        return no_such("covariate", name, covariates)
    if reads_counts(covariates[name]):
        return f"'{name}' comes from the counts, so only methods may use it"
    layers = layers_of(name, covariates)
    if "." in reference and layers and reference not in layers:
        return no_such("layer", reference, layers)
    return None


def layers_of(name: str, covariates: Covariates) -> list[str]:
    """As other settings refer to them. Empty where only the data can tell."""
    return [f"{name}.{each}" if each else name for each in covariates[name].layer_names() or []]
