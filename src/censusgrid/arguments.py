"""From the arguments of the library's functions to a study, whose files are objects in memory."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rioxarray
import shapely
import xarray as xr
from rasterio.errors import RasterioIOError
from rasterio.io import MemoryFile

from censusgrid.census.boundaries import chosen_rows
from censusgrid.config.census import MAX_NESTING, GridSettings
from censusgrid.config.loading import load_study
from censusgrid.config.methods import BASELINE, method_for
from censusgrid.config.sources import FileOptions
from censusgrid.config.study import Study
from censusgrid.core.formats import check_exist, is_vector
from censusgrid.errors import InputError, listing
from censusgrid.io.contents import unused
from censusgrid.io.vectors import as_vectors, held_in_memory, read_batches

_AXES = {"lat": "y", "latitude": "y", "lon": "x", "longitude": "x"}
_ARGUMENT_FOR = {"census": "units", "methods": "method"}
_NODATA = "_FillValue", "missing_value", "fill_value", "nodata", "nodatavals"
_POLYGONS = 2


class Arguments(ExitStack):
    """While it is open, each object has a path. Messages call it by its argument's name."""

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, str] = {}

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        super().__exit__(None, None, None)
        if isinstance(error, InputError):
            raise InputError(self.named(str(error))) from None

    def named(self, text: str) -> str:
        for path, name in self._names.items():
            text = text.replace(path, name)
        # A study without years has the year 0.
        text = re.sub(r"^In 0, (\w)", lambda found: found[1].upper(), text)
        text = text.replace("The boundary file", "`units`")
        return re.sub(r"\bgrid\.(crs|resolution)s?\b", r"\1", text)

    def study(
        self,
        units: object,
        counts: object,
        covariates: object,
        methods: list[str],
        resolution: object = 100,
        mask: object = None,
        parents: object = None,
        id: object = None,
        crs: object = None,
        **settings: Any,
    ) -> Study:
        if taken := next((key for key in _ARGUMENT_FOR if key in settings), None):
            raise InputError(f"There is no argument `{taken}`. Use `{_ARGUMENT_FOR[taken]}`.")
        for name in methods:
            method_for(name)
        rows = chosen_rows([as_vectors(units, "units")], FileOptions()).rename(columns=str)
        rows, levels = _levels(rows, counts, parents, id)
        config = {
            "census": {"boundaries": self._paths(rows, "units"), "levels": levels},
            "grid": {"crs": _grid_crs(crs, rows.crs), "resolutions": _resolutions(resolution)},
            "covariates": self._covariates(covariates),
            "mask": None if mask is None else self._settings(mask, "mask"),
            "methods": methods or [BASELINE],
        }
        for key, value in settings.items():
            held = self._paths(value, key)
            merges = isinstance(config.get(key), dict) and isinstance(held, dict)
            config[key] = config[key] | held if merges else held
        study = load_study([], config)
        check_exist(path for path in study.own_files() if path not in self._names)
        return study

    def _covariates(self, given: object) -> object:
        if given is None or isinstance(given, str):
            return given
        if not isinstance(given, Mapping | xr.Dataset):
            raise InputError(
                '`covariates` must be a dict of layers by name, as in {"roads": lines}, '
                f"not {type(given).__name__}."
            )
        layers = {
            str(key): self._settings(each, f"covariates[{key!r}]") for key, each in given.items()
        }
        return {
            name: each if "kind" in each or "source" in each else {"kind": _kind(each), **each}
            for name, each in layers.items()
        }

    def _settings(self, layer: object, name: str) -> dict[str, Any]:
        """A layer by itself stands for its `path`."""
        if isinstance(layer, Mapping) and all(isinstance(key, str) for key in layer):
            return dict(self._paths(layer, name))
        for each in layer.values() if isinstance(layer, Mapping) else [layer]:
            if not isinstance(each, xr.DataArray | gpd.GeoDataFrame | gpd.GeoSeries | str | Path):
                raise InputError(
                    f"`{name}` must be a DataArray, a GeoDataFrame, a path or a dict of settings, "
                    f"not {type(each).__name__}."
                )
        return {"path": self._paths(layer, name)}

    def _paths(self, value: Any, name: str) -> Any:
        """The same settings, with a path for each array and GeoDataFrame among them."""
        if isinstance(value, gpd.GeoSeries | gpd.GeoDataFrame):
            features = value.to_frame("geometry") if isinstance(value, gpd.GeoSeries) else value
            path = self.enter_context(held_in_memory(as_vectors(features, name)))
        elif isinstance(value, xr.DataArray) and "year" in value.dims:
            return {
                _plain(year): self._paths(value.sel(year=year), name) for year in value.year.values
            }
        elif isinstance(value, xr.DataArray):
            path = self._raster(as_grid(value, name), name)
        elif isinstance(value, Mapping):
            return {_plain(key): self._paths(each, name) for key, each in value.items()}
        elif isinstance(value, list | tuple | range):
            return [self._paths(each, name) for each in value]
        else:
            return _plain(value)
        self._names[path] = f"`{name}`"
        return path

    def _raster(self, array: xr.DataArray, name: str) -> str:
        if array.ndim > 3 or array.dtype.kind not in "biuf":
            raise InputError(
                f"`{name}` must hold numbers by y, x and at most one more dimension, "
                f"not {array.dtype} by {listing(array.dims)}."
            )
        bare = without_nodata(array).transpose(..., "y", "x").drop_attrs(deep=False).drop_encoding()
        if bare.dtype in (bool, np.float16):
            bare = bare.astype(np.uint8 if bare.dtype == bool else np.float32)
        # Any other attribute would have to fit a GeoTIFF's bands.
        kept = "scale_factor", "add_offset"
        bare.attrs = {key: value for key, value in array.attrs.items() if key in kept}
        file = self.enter_context(MemoryFile(ext="tif"))
        bare.rio.write_crs(array.rio.crs).rio.to_raster(file.name, tiled=True)
        return str(file.name)


def as_grid(given: object, argument: str) -> xr.DataArray:
    """An array with a CRS, whose dimensions `y` and `x` have evenly spaced coordinates."""
    if isinstance(given, str | os.PathLike):
        try:
            opened: Any = rioxarray.open_rasterio(Path(given).expanduser(), mask_and_scale=True)
        except RasterioIOError as error:
            raise InputError(f"Cannot read {given} as a raster: {error}") from None
        given = opened.squeeze("band", drop=True) if opened.sizes["band"] == 1 else opened
    if not isinstance(given, xr.DataArray):
        hint = " Choose one of its variables." * isinstance(given, xr.Dataset)
        raise InputError(
            f"`{argument}` must be an xarray.DataArray or a path, not {type(given).__name__}.{hint}"
        )
    array = given.rename({old: new for old, new in _AXES.items() if old in given.dims})
    for axis in "yx":
        if axis not in array.dims or axis not in array.coords:
            raise InputError(
                f"`{argument}` needs the dimensions y and x, with coordinates for the centres of "
                f"its cells. It has {listing(array.dims) or 'none'}."
            )
        steps = np.diff(array[axis].values.astype(float))
        if not array.sizes[axis] or not np.allclose(steps, steps[:1], rtol=1e-2, atol=0):
            raise InputError(f"`{argument}` has no cells, or they are unevenly spaced in {axis}.")
    if array.rio.crs is None:
        raise InputError(
            f"`{argument}` has no coordinate system. Give it one with `rio.write_crs`."
        )
    if 1 in array.rio.shape and "GeoTransform" not in array[array.rio.grid_mapping].attrs:
        raise InputError(
            f"`{argument}` is one cell wide, so its cells have no size. "
            "Give them one with `rio.write_transform`."
        )
    return array


def without_nodata(array: xr.DataArray) -> xr.DataArray:
    """With NaN for the value that stands for none, by whichever attribute the array states it."""
    bare = array.copy(deep=False)
    stated = [each for key in _NODATA if (each := bare.attrs.pop(key, None)) is not None]
    # A comparison keeps the attributes of the numbers that it compared.
    if bare.dtype == bool or not stated:
        return bare
    values = np.hstack(stated, dtype=bare.dtype if bare.dtype.kind == "f" else None)
    return bare.where(~bare.isin(values)).assign_attrs(bare.attrs)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _kind(settings: Mapping[str, Any]) -> str:
    """As follows from what the layer holds."""
    path = settings.get("path")
    while isinstance(path, dict | list) and path:
        path = next(iter(path.values() if isinstance(path, dict) else path))
    if not (isinstance(path, str) and is_vector(path)):
        return "raster"
    options = {key: settings[key] for key in ("layer", "crs", "encoding") if key in settings}
    batch = next(read_batches([path], FileOptions(**options)), None)
    dimensions = [] if batch is None else shapely.get_dimensions(batch.geometry.to_numpy())
    return "classes" if 2 * np.sum(np.equal(dimensions, _POLYGONS)) > len(dimensions) else "density"


def _levels(
    rows: gpd.GeoDataFrame, counts: object, parents: object, id: object
) -> tuple[gpd.GeoDataFrame, list[dict[str, Any]]]:
    def column(name: object, argument: str) -> Any:
        if isinstance(name, Mapping):
            if not all(isinstance(year, int | np.integer) for year in name):
                raise InputError(f'`{argument}` needs years as its keys, as in {{2020: "people"}}.')
            return {int(year): column(each, argument) for year, each in name.items()}
        if not isinstance(name := _plain(name), str | int) or str(name) not in rows:
            found = repr(name) if isinstance(name, str | int) else f"a {type(name).__name__}"
            known = listing(rows.columns.drop(rows.geometry.name), 30) or "none"
            raise InputError(f"`{argument}` must name a column of `units`, not {found}: {known}.")
        return str(name)

    def level(name: str, ids: object, values: object, argument: str) -> dict[str, Any]:
        table = None if values is None else {"value": column(values, argument)}
        return {"name": re.sub(r"\W", "_", name), "id": column(ids, argument), "counts": table}

    if not isinstance(parents, Mapping | None):
        raise InputError('`parents` must be a dict of columns, as in {"district": None}.')
    levels = [level(str(ids), ids, each, "parents") for ids, each in (parents or {}).items()]
    values = column(counts, "counts")
    counted = list(values.values()) if isinstance(values, dict) else [values]
    if id is None and (id := _distinct_column(rows.drop(columns=counted))) is None:
        id, digits = unused("row", rows.columns), len(str(len(rows)))
        rows = rows.assign(**{id: [f"{number:0{digits}}" for number in range(len(rows))]})
    name = unused("unit", [each["name"] for each in levels])
    return rows, [*levels, level(name, column(id, "id"), counts, "counts")]


def _distinct_column(rows: gpd.GeoDataFrame) -> str | None:
    """It gives the units their names in messages, and their order."""
    for name, cells in rows.items():
        if pd.api.types.infer_dtype(cells, skipna=False) in ("string", "integer"):
            # Ids are compared without regard to case, spaces and leading zeros.
            plain = cells.astype(str).str.casefold().str.replace(r"\W|\b0+\B", "", regex=True)
            if plain.is_unique and plain.notna().all() and (plain != "").all():
                return str(name)
    return None


def _grid_crs(asked: object, of_units: pyproj.CRS) -> str | None:
    if asked is not None:
        return str(asked)
    in_metres = of_units.is_projected and of_units.axis_info[0].unit_conversion_factor == 1
    return of_units.to_string() if in_metres else None


def _resolutions(asked: object) -> list[int]:
    """One size nests in those of the workflow's default sizes that it can."""
    sizes = np.array(asked, object).ravel().tolist()
    whole = (type(_plain(each)) in (int, float) and each > 0 and each % 1 == 0 for each in sizes)
    if not (sizes and all(whole)):
        raise InputError(f"`resolution` must be a whole number of metres, not {asked!r}.")
    if np.ndim(np.array(asked, object)):
        return list(map(int, sizes))
    finest = int(sizes[0])
    coarser = GridSettings().resolutions
    return [
        *(size for size in coarser if size % finest == 0 and size <= MAX_NESTING * finest),
        finest,
    ]
