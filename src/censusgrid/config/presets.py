"""What `source` and `covariates: open` stand for in a config."""

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, ValidationInfo

from censusgrid.config.downloads import place_order
from censusgrid.config.fields import Section
from censusgrid.errors import listing

if TYPE_CHECKING:
    from censusgrid.config.catalogue import Catalogue


class Catalogued(Section):
    """A product of the catalogue. Any key of its kind may stand beside `source`."""

    model_config = ConfigDict(extra="allow")

    source: str
    """Its name in [the list of sources](data-sources.md)."""


def catalogue_of(info: ValidationInfo) -> "Catalogue":
    """Read once per study, and only if it is used."""
    from censusgrid.config.catalogue import load_catalogue

    context = {} if info.context is None else info.context
    if "catalogue" not in context:
        context["catalogue"] = load_catalogue(context.get("catalogue_changes") or {})
    return context["catalogue"]


def ordered_paths(name: str, region: str | None, info: ValidationInfo) -> Any:
    """A `path` for every year of the product, so that the nearest stands in as with any file."""
    catalogue = catalogue_of(info)
    if not (files := catalogue.product(name).reads):
        parts = (part for part, each in catalogue.products.items() if each.part_of == name)
        raise ValueError(f"choose a part of {name}: {listing(parts)}")
    by_year = {
        extract.year: place_order(info, extract.key(), extract, [files])
        for extract in catalogue.extracts(name, region)
    }
    return by_year.get(None, by_year)


def with_kind(section: Any, info: ValidationInfo) -> Any:
    """A covariate that names a source has that source's kind, unless it says otherwise."""
    if not isinstance(section, dict) or "kind" in section or "source" not in section:
        return section
    preset = catalogue_of(info).product(section["source"]).preset
    return section | {"kind": preset.get("kind", "raster")}


def expanded_sets(covariates: Any, info: ValidationInfo) -> Any:
    """`open`, or a list of such names and of entries that add, replace or, if null, drop one."""
    if not isinstance(covariates, str | list):
        return covariates
    sets = catalogue_of(info).sets
    entries: dict[str, Any] = {}
    for part in [covariates] if isinstance(covariates, str) else covariates:
        if not isinstance(part, dict) and str(part) not in sets:
            raise ValueError(f"no set of covariates {part!r}; there is {listing(sets)}")
        entries |= part if isinstance(part, dict) else sets[part]
    return {name: entry for name, entry in entries.items() if entry is not None}
