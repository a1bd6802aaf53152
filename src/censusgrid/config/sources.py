"""Settings of the spatial files that a study reads."""

from typing import Literal

from pydantic import Field

from censusgrid.config.fields import Encoding, Files, Section, Where, Yearly


class FileOptions(Section):
    """What a file may leave unsaid."""

    crs: str | None = None
    """The file's coordinate system, where it states none or a wrong one."""
    layer: Yearly[str] | None = None
    """The layer to read, in a vector file that holds several."""
    encoding: Encoding | None = None
    """The encoding of a shapefile's text, where it has no `.cpg` file."""
    where: Where = Field(default_factory=dict)
    """Keep only features whose columns hold one of these values."""


class Source(FileOptions):
    """Raster or vector files that make one layer."""

    path: Yearly[Files]
    """A file, a glob or a list: the tiles or dates of one product."""
    band: Yearly[int] | None = None
    """The band to read, counted from 1, in a raster that holds several."""
    composite: Literal["max", "min", "mean", "median", "sum"] | None = None
    """How several bands, or several files of one extent, become one value."""
    nodata: float | None = None
    """A raster value that means no data, besides NaN and the one that the file declares."""


class Mask(Source):
    """Land on which nobody lives: polygons, or cells of a raster."""

    values: list[float] | None = None
    """The raster values that are masked. Default: all but 0."""
