"""The checks that span a config's sections."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from censusgrid.config.counts import census_years
from censusgrid.config.fields import Section
from censusgrid.config.lineage import check_lineage, no_such
from censusgrid.config.portable import CATALOGUE, readers
from censusgrid.config.timeline import YearsReader, default_years, settle_censuses
from censusgrid.config.weighted import check_weight
from censusgrid.errors import listing
from censusgrid.fit.registry import BASELINE, METHODS

if TYPE_CHECKING:
    from censusgrid.config.study import Study

UNDATED = 0


def settle_years(study: "Study", read: YearsReader) -> None:
    """Fill in the years to map, the censuses and the years of the references."""
    tables = study.census.stated_tables()
    years = set(study.years) or default_years(study.census, read) or {UNDATED}
    study.years[:] = sorted(years)
    settle_censuses(study.census, study.years, read)
    several = len(study.timeline.with_counts) > 1
    if several and not all(census_years(table) or table.year for table in tables):
        raise ValueError(
            "census.levels: with several years, `counts` needs a `year` column, "
            "or a `value` or `path` per year"
        )
    for name, stated in study.reference.items():
        reference = study.reference[name] = stated.settled(study.years, read)
        if len(years) > 1 and not reference.is_dated():
            raise ValueError(f"reference.{name}: say which year it is for, as in {{2020: ...}}")
        if not any(reference.covers(year) for year in years):
            raise ValueError(f"reference.{name}: it covers none of {listing(study.years)}")
    dated_layers: list[Section] = [study.census.outline(), *study.covariates.values()]
    dated_layers += filter(None, [study.mask, study.training_grid])
    if years == {UNDATED} and any(len(layer.dates()) > 1 for layer in dated_layers):
        raise ValueError("years: say which year the counts are for")


def check_names(study: "Study") -> None:
    """Of the methods, levels, covariates and files that one section takes from another."""
    _check_among("methods", "method", study.methods, METHODS)
    if len(set(study.methods)) < len(study.methods):
        raise ValueError("methods: one is listed twice")
    study.learners.check_installed(study.methods)
    if absent := set(study.validation.methods or []) - {*study.methods, BASELINE}:
        raise ValueError(
            f"validation.methods: {listing(sorted(absent))} is not in `methods`, which are "
            f"{listing(study.methods, 40)}"
        )
    levels = [level.name for level in study.census.levels]
    _check_among("control", "level", [] if study.control is None else [study.control], levels)
    if len({name.casefold() for name in study.covariates}) < len(study.covariates):
        raise ValueError("covariates: two names differ only by case")
    check_lineage(study.covariates)
    if study.sdg:
        study.sdg.built_period(study.covariates, study.years)
    if "weighted" in study.methods:
        check_weight(study.weighted, study.covariates)
    if study.training_grid:
        study.training_grid.check_apart_from(study.reference)
    mapped = [f"{key}.{name}" for key in ("compare", "covariates") for name in getattr(study, key)]
    _check_among("publication.share", "input", study.publication.share, mapped)
    inputs = [*dict(readers(study)), CATALOGUE]
    _check_among("publication.public_urls", "input", study.publication.public_urls, inputs)
    if study.catalogue:
        # Most studies do without it, and it is slow to import.
        from censusgrid.config.catalogue import load_catalogue

        load_catalogue(study.catalogue)


def _check_among(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {no_such(kind, name, known)}")
