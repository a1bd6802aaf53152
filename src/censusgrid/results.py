"""Open a study's grids as one array, which reads only the cells that are asked for."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import rasterio
import rioxarray  # noqa: F401 (gives arrays their `rio`)
import xarray as xr
from numpy.typing import NDArray
from rasterio.errors import RasterioIOError
from xarray.backends import BackendArray
from xarray.core import indexing

from censusgrid.core.grid import Frame
from censusgrid.errors import InputError, listing
from censusgrid.io.contents import FILE_NAME, Contents, band_names
from censusgrid.layout import CONTENTS, OUTLINE, fill, within_results

Choice = TypeVar("Choice")


def open_grids(
    study: str | Path,
    method: str | None = None,
    resolution: int | None = None,
    band: str | None = None,
) -> xr.DataArray:
    """Open the grids of a finished study, reading only the cells that are used.

    Parameters
    ----------
    study : str or Path
        A run's folder, its results folder, or a bundle, unpacked or not.
    method : str, optional
        The default is the published one.
    resolution : int, optional
        In metres. The default is the finest.
    band : str, optional
        A group, such as an age band, for the years that have it. The default is the total.

    Returns
    -------
    xarray.DataArray
        Counts per cell by ``year``, ``y`` and ``x``, with their CRS. NaN is outside the study area.

    Examples
    --------
    >>> import censusgrid as cg
    >>> _ = cg.prepare(cg.load_study("study.yaml"), "my_study").write("areal")
    >>> grids = cg.open_grids("my_study", resolution=1000)
    >>> grids.dims, grids.year.values.tolist()
    (('year', 'y', 'x'), [2020])
    """
    root, contents = _locate(Path(study).expanduser().absolute())
    method = _chosen("method", method, contents.methods)
    resolution = _chosen("resolution", resolution, contents.resolutions[::-1])
    files = {
        year: _File.of(f"{root}/{contents.grid(method, year, resolution)}")
        for year in contents.years
    }
    bands = dict.fromkeys(name for file in files.values() for name in file.bands)
    name = _chosen("band", band, list(bands))
    files = {year: file for year, file in files.items() if name in file.bands}
    lattices = {file.lattice for file in files.values()}
    if len(lattices) > 1:
        raise InputError(f"The years in {study} are on different grids. Run the study again.")
    crs, transform, (rows, columns) = lattices.pop()

    cells = _Years(list(files.values()), name, (len(files), rows, columns))
    extent = Frame(crs, transform.c, transform.f, transform.a, rows, columns)
    attributes = {
        "long_name": name,
        "variable": contents.variable["name"],
        "units": contents.variable["unit"],
        "study": contents.name,
        "method": method,
        "resolution": resolution,
    }
    lazy = indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(cells))  # type: ignore[arg-type]
    grids = labelled(lazy, extent, list(files), name).assign_attrs(attributes)
    grids.coords["counts"] = "year", [file.counts for file in files.values()]
    outlines = [f"{root}/{within_results(fill(OUTLINE, year=year))}" for year in files]
    grids.coords["outline"] = "year", outlines
    return grids


def labelled(cells: Any, extent: Frame, years: Sequence[int], name: str) -> xr.DataArray:
    """Cells by year, row and column, as an array that knows where they lie."""
    coordinates = {
        "year": list(years),
        "y": extent.top - (np.arange(extent.rows) + 0.5) * extent.size,
        "x": extent.left + (np.arange(extent.columns) + 0.5) * extent.size,
    }
    grids = xr.DataArray(xr.Variable(list(coordinates), cells), coordinates, name=name)
    grids.rio.write_crs(extent.crs, inplace=True)
    grids.rio.write_transform(rasterio.Affine(*extent.affine), inplace=True)
    return grids.rio.write_nodata(np.nan, inplace=True)


def _locate(study: Path) -> tuple[str, Contents]:
    """The results' folder as GDAL spells it, and what is in it."""
    for listed in (study / FILE_NAME, study / CONTENTS):
        if listed.is_file():
            return str(listed.parent), Contents.load(listed)
    if zipfile.is_zipfile(study):
        with zipfile.ZipFile(study) as bundle:
            if FILE_NAME in bundle.namelist():
                return f"/vsizip/{{{study}}}", Contents.load(zipfile.Path(bundle, FILE_NAME))
    raise InputError(
        f"{study} holds no {FILE_NAME}. Name the folder of a run that made its `grids`, "
        "that run's results folder, or a bundle."
    )


def _chosen(what: str, asked: Choice | None, choices: Sequence[Choice]) -> Choice:
    if asked is not None and asked not in choices:
        raise InputError(f"The study has no {what} {asked!r}; it has {listing(choices, 50)}.")
    return choices[0 if asked is None else choices.index(asked)]


def _open(path: str) -> rasterio.DatasetReader:
    try:
        return rasterio.open(path)
    except RasterioIOError:
        raise InputError(f"Cannot read {path}, though {FILE_NAME} lists it.") from None


@dataclass(frozen=True)
class _File:
    path: str
    bands: list[str]
    counts: str
    """Whether they are a census's, or interpolated."""
    lattice: tuple[str, rasterio.Affine, tuple[int, int]]

    @classmethod
    def of(cls, path: str) -> Self:
        with _open(path) as raster:
            lattice = raster.crs.to_wkt(), raster.transform, raster.shape
            counts = raster.tags().get("counts", "census")
            return cls(path, band_names(raster.descriptions), counts, lattice)


@dataclass
class _Years(BackendArray):
    """Stacking lazy arrays would read them all, or need dask."""

    files: list[_File]
    band: str
    shape: tuple[int, int, int]
    dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> NDArray[Any]:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        picks = [np.arange(length)[each] for each, length in zip(key, self.shape, strict=True)]
        years, rows, columns = map(np.atleast_1d, picks)
        values = np.empty((len(years), len(rows), len(columns)), self.dtype)
        for layer, year in zip(values, years if values.size else [], strict=False):
            file = self.files[year]
            with _open(file.path) as raster:
                window = (rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1)
                spanned = raster.read(file.bands.index(self.band) + 1, window=window)
                layer[:] = spanned[np.ix_(rows - rows[0], columns - columns[0])]
        return values.reshape([length for pick in picks for length in pick.shape])
