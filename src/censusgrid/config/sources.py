"""Settings of the spatial files that a study reads, and what the catalogue's names stand for."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, ValidationInfo, model_validator

from censusgrid.config.downloads import Downloadable, register_download
from censusgrid.config.fields import (
    Encoding,
    Files,
    OneOrMore,
    Section,
    Where,
    Yearly,
    download_key,
    no_such,
)
from censusgrid.core.formats import is_hdf
from censusgrid.errors import InputError, listing

if TYPE_CHECKING:
    from censusgrid.config.catalogue import Catalogue

Composite = Literal["max", "min", "mean", "median", "sum"]
_WITH_VARIABLES = {".nc", ".nc4", ".h5", ".he5"}


class FileOptions(Downloadable):
    """Keys that say how to read a spatial file."""

    crs: str | None = None
    """The file's coordinate system, where it states none or a wrong one."""
    layer: Yearly[str] | None = None
    """The layer to read, or the variable of a NetCDF or HDF file, where there are several.

    In a table, it is the column of shapes, or those of x and y, as in `"E,N"`.
    """
    encoding: Encoding | None = None
    """The encoding of a CSV file, or of a shapefile that has no `.cpg` file."""
    where: Where = Field(default_factory=dict)
    """Keep only features whose columns hold one of these values."""


class Quality(Section):
    """Flags that say which pixels of each date to trust."""

    layer: str
    """Their layer in a NetCDF or HDF file, or the word that marks their file beside each raster."""
    in_place_of: re.Pattern[str] | None = None
    """What that word replaces in the raster's name. Default: the raster's own `layer`."""
    bits: PositiveInt | None = None
    """The bits that count, as a number: 3 is the lowest two. Default: all."""
    keep: OneOrMore[int]
    """The flags of usable pixels."""


class Source(FileOptions):
    """Raster or vector files that make one layer."""

    path: Yearly[Files]
    """A file, a glob or a list: the tiles or dates of one product."""
    band: Yearly[int] | None = None
    """The band to read, counted from 1, in a raster that holds several."""
    composite: Composite | None = None
    """How several bands, or several files of one place, become one value."""
    scale: float | None = None
    """Multiplies a raster's stored values. Default: the scale that each file states, or 1."""
    offset: float | None = None
    """Is added after `scale`. Default: the offset that each file states, or 0."""
    nodata: float | None = None
    """A stored value that means no data. Default: the usual ones, such as -9999."""
    valid: tuple[float, float] | None = None
    """The lowest and highest stored value that is data."""
    quality: Quality | None = None
    """Drops flagged pixels before dates are combined."""
    sparse: bool = False
    """Accept a vector file with none of these features in the study area."""
    source: str | None = Field(default=None, exclude=True)
    """A product of the catalogue. It is downloaded, unless `path` or `url` names its files."""
    region: str | None = Field(default=None, exclude=True)
    """The part of `source` to get: a country's three-letter code, or a Geofabrik extract's id."""

    @model_validator(mode="before")
    @classmethod
    def _apply_catalogue(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or data.get("source") is None:
            return data
        preset = catalogue_of(info).product(data["source"]).preset
        data = {key: value for key, value in preset.items() if key in cls.model_fields} | data
        if data.get("path") is None and data.get("url") is None:
            region = None if data.get("region") is None else str(data["region"])
            data["path"] = product_paths(data["source"], region, info)
        return data

    @model_validator(mode="after")
    def _check_flags(self) -> Self:
        if self.valid and self.valid[0] > self.valid[1]:
            raise ValueError("`valid` lists the lowest value first")
        if self.quality and not (self.quality.in_place_of or self.layer):
            raise ValueError("`quality` needs a `layer` beside it, or `in_place_of`")
        return self

    def packing(self, scale: float, offset: float) -> tuple[float, float]:
        """The scale and offset to apply, given those that a file states."""
        return (
            scale if self.scale is None else self.scale,
            offset if self.offset is None else self.offset,
        )

    def flags_file(self, path: str) -> str:
        """The file that holds the quality flags of this one."""
        if self.quality is None or is_hdf(path) or download_key(path):
            return path
        if Path(path).suffix.lower() in _WITH_VARIABLES and not self.quality.in_place_of:
            return path
        layers = [layer or "" for layer in self.in_any_year("layer")]
        word = self.quality.in_place_of or re.compile("|".join(map(re.escape, layers)))
        name = Path(path).name
        if not (found := list(word.finditer(name))):
            raise InputError(
                f"{path} has no '{word.pattern}' in its name, so its quality flags cannot be "
                "found. Set `quality.in_place_of`, or `quality: null` to do without."
            )
        start, end = found[-1].span()
        return str(Path(path).with_name(name[:start] + self.quality.layer + name[end:]))

    def paths(self) -> list[str]:
        """With those of the quality flags."""
        named = super().paths()
        return list(dict.fromkeys([*named, *map(self.flags_file, named)]))


class Mask(Source):
    """Land on which nobody lives: polygons, or cells of a raster."""

    values: list[float] | None = None
    """The raster values that are masked. Default: all but 0."""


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


def product_paths(name: str, region: str | None, info: ValidationInfo) -> Any:
    """A `path` for every year of the product, so that the nearest stands in as with any file."""
    catalogue = catalogue_of(info)
    if not (files := catalogue.product(name).reads):
        parts = (part for part, each in catalogue.products.items() if each.part_of == name)
        raise ValueError(f"choose a part of {name}: {listing(parts)}")
    extracts = catalogue.extracts(name, region)
    by_year = {each.year: register_download(info, each, [files]) for each in extracts}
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
        for name, entry in (part if isinstance(part, dict) else sets[part]).items():
            if entry is None and name not in entries:
                problem = no_such("covariate", str(name), [*map(str, entries)])
                raise ValueError(f"null drops an earlier entry, but there is {problem}")
            entries[name] = entry
    return {name: entry for name, entry in entries.items() if entry is not None}
