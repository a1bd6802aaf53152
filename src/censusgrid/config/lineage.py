"""Which covariate is made from which, and so for which years each is built."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from censusgrid.config.derived import DensityTypeCovariate
from censusgrid.config.fields import Section
from censusgrid.config.layered import AnyKind
from censusgrid.errors import listing

Covariates = Mapping[str, AnyKind]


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
    name, dotted, layer = reference.partition(".")
    if name not in covariates:
        return f"no covariate '{name}'; there are {listing(covariates, limit=40)}"
    if reads_counts(covariates[name]):
        return f"'{name}' comes from the counts, so only methods may use it"
    layers = covariates[name].layer_names()
    if dotted and layers is not None and layer not in layers:
        known = listing((f"{name}.{each}" if each else name for each in layers), limit=40)
        return f"no layer '{reference}'; there are {known}"
    return None
