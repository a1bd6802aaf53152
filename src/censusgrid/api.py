"""The library's functions on GeoDataFrames and arrays. They run the workflow's steps in memory."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeAlias

import geopandas as gpd
import pandas as pd
import shapely
import xarray as xr

from censusgrid.arguments import Arguments, as_grid, without_nodata
from censusgrid.config.sources import FileOptions
from censusgrid.config.study import Study
from censusgrid.errors import Caution, InputError, ResultWarning
from censusgrid.io.geoparquet import dissolved
from censusgrid.io.overlay import Lattice, moved_totals
from censusgrid.io.vectors import as_vectors
from censusgrid.outputs.tables import TABLES, Gathered
from censusgrid.pipeline import Prepared
from censusgrid.results import labelled
from censusgrid.steps import scoring
from censusgrid.zonal.sums import place, read_features, sums_of_pieces

Features: TypeAlias = gpd.GeoDataFrame | str | os.PathLike[str]
Columns: TypeAlias = str | Mapping[int, str]


def disaggregate(
    units: Features,
    counts: Columns,
    covariates: Mapping[str, Any] | str | None = None,
    *,
    resolution: int | Sequence[int] = 100,
    method: Any = "blend",
    mask: Any = None,
    parents: Mapping[str, Columns | None] | None = None,
    id: str | None = None,
    crs: Any = None,
    threads: int | None = None,
    **settings: Any,
) -> xr.DataArray:
    """Spread each unit's count over a grid, by what the covariates say of where it belongs.

    Every count is kept, and the numbers are those of the workflow on the same inputs.

    Parameters
    ----------
    units : geopandas.GeoDataFrame or path
        The polygons for which there are counts.
    counts : str or dict
        The column of counts, or one for each census, as in ``{2011: "p11", 2022: "p22"}``.
    covariates : dict, optional
        The layers by name. A DataArray or raster file is read as levels, points and lines as a
        density, and polygons as the share of a cell that they cover. ``{2011: old, 2022: new}``
        or a dimension ``year`` gives a layer for each year. A dict of a covariate's settings
        states any other kind, with the layer as its ``path``, as in
        ``{"kind": "count", "path": array}``.
    resolution : int or list of int
        The size of the cells in metres. They nest in cells of 1,000, 500 and 100 m where they can.
        A list names all the nested sizes, and the grid has the finest.
    method : str or scikit-learn regressor
        The name of a method. A regressor is cloned, and learns the log density of the units from
        their mean covariates.
    mask : DataArray, GeoDataFrame, path or dict, optional
        Land on which nobody lives: polygons, or the cells of a raster that are not 0.
    parents : dict, optional
        Columns that group the units, from coarse to fine, each with the column of that group's
        count or with None. A unit without a count shares in what is left of its parent's.
    id : str, optional
        The column that names the units. Rows with the same name are one unit. The default is the
        first column of distinct names or codes, or else the row number.
    crs : optional
        The grid's coordinate system. The default is that of `units` if it is in metres, and else
        an equal-area one around them.
    threads : int, optional
        The default is one for each core. The numbers do not depend on it.
    **settings
        Any other keys of the config, such as ``seed=1``, ``years=[2011, 2016, 2022]`` or
        ``weighted={"by": "roofs"}``.

    Returns
    -------
    xarray.DataArray
        Counts per cell by ``y`` and ``x``, and by ``year`` if `counts` names years. It has its CRS,
        and the name of the column, or with years "population". NaN is outside the units.
        ``attrs["notes"]`` is a text with a line for each thing repaired, filled or left out.

    Raises
    ------
    InputError
        If an argument cannot be used. The message says why, and what to do.

    Warns
    -----
    ResultWarning
        For a note that bears on how far the grid can be trusted.

    Examples
    --------
    >>> import censusgrid as cg
    >>> units, layers = cg.simulated_city()
    >>> grid = cg.disaggregate(units, "people", covariates=layers, resolution=500)
    >>> grid.dims, round(float(grid.sum()) / int(units.people.sum()), 4)
    (('y', 'x'), 1.0)
    """
    given = dict(resolution=resolution, mask=mask, parents=parents, id=id, crs=crs)  # noqa: C408
    with _study(units, counts, covariates, [method], threads, **given, **settings) as study:
        prepared, (name,), notes = study
        cells = prepared.cells(name)
        year = next(iter(prepared.years.values()))
        grid = labelled(
            cells, year.partition.grid.extent(), prepared.study.years, _name(counts, prepared.study)
        )
        outline = shapely.multipolygons(dissolved(year.polygons.shapes))
        grid.coords["outline"] = (), 0, {"wkt": outline.wkt}
        # Not every writer of NetCDF can store a list of texts.
        grid.attrs |= {"method": name, "notes": "\n".join(notes())}
    return grid if isinstance(counts, Mapping) else grid.squeeze("year", drop=True)


def cross_validate(
    units: Features,
    counts: Columns,
    covariates: Mapping[str, Any] | str | None = None,
    *,
    method: Any = "blend",
    folds: int = 3,
    **settings: Any,
) -> pd.DataFrame:
    """Hide some units' counts, and score how well a method recovers them.

    Neighbouring units are merged, the method is fitted anew without their own counts, and its split
    of their sum is set against those counts. An even spread, ``areal``, is scored beside it.

    Parameters
    ----------
    units, counts, covariates
        As for `disaggregate`.
    method : str, scikit-learn regressor or list of these
        The methods to score.
    folds : int
        In how many parts the study area is hidden.
    **settings
        Any other arguments of `disaggregate`.

    Returns
    -------
    pandas.DataFrame
        The rows of ``accuracy.csv``, by method, year and resolution. Those whose ``protocol`` is
        ``held_out`` score the hidden counts, and ``pct_misplaced`` is the percentage of people put
        in the wrong unit. Errors per cell are several times larger. ``attrs["notes"]`` lists the
        notes.

    Examples
    --------
    >>> import censusgrid as cg
    >>> from sklearn.linear_model import Ridge
    >>> units, layers = cg.simulated_city()
    >>> scores = cg.cross_validate(units, "people", layers, method=Ridge(), resolution=1000)
    >>> hidden = scores.query("protocol == 'held_out'").set_index("method").pct_misplaced
    >>> bool(hidden["Ridge"] < hidden["areal"])
    True
    """
    methods = list(method) if isinstance(method, list | tuple) else [method]
    if isinstance(validation := settings.get("validation", {}), Mapping):
        settings["validation"] = {"folds": folds, **validation}
    with _study(units, counts, covariates, methods, **settings) as (prepared, _, notes):
        scores = [score for each in prepared.get(scoring.scores(prepared.plan)) for score in each]
        if not any(score.protocol == "held_out" for score in scores):
            raise InputError("Too few units have counts of their own to hide some and score them.")
        found = Gathered(
            scores, {}, {}, {}, prepared.plan.timeline.kinds(), prepared.study.variable.tags()
        )
        header, *rows = TABLES["accuracy"](found)
        table = pd.DataFrame(rows, columns=header).fillna(float("nan")).infer_objects()
        table.attrs["notes"] = notes()
    return table


def transfer(
    units: Features,
    counts: Columns,
    polygons: Features,
    covariates: Mapping[str, Any] | str | None = None,
    *,
    method: Any = "blend",
    **settings: Any,
) -> gpd.GeoDataFrame:
    """Move counts from one set of polygons to another, by way of a grid.

    A polygon that is made of whole units gets exactly their counts, however large the cells are.

    Parameters
    ----------
    units, counts, covariates, method
        As for `disaggregate`.
    polygons : geopandas.GeoDataFrame or path
        In any coordinate system. Polygons that overlap each get their full total.
    **settings
        Any other arguments of `disaggregate`, such as `resolution`.

    Returns
    -------
    geopandas.GeoDataFrame
        A copy of the polygons with the columns that `zonal_totals` adds: the counts, which are NaN
        outside the units, and ``share_covered``. ``attrs["notes"]`` lists the notes.

    Examples
    --------
    >>> import censusgrid as cg
    >>> units, layers = cg.simulated_city()
    >>> districts = units.dissolve("district", aggfunc={"people": "sum"})
    >>> moved = cg.transfer(units, "people", districts, layers, resolution=500)
    >>> bool((moved.people.round() == districts.people).all())
    True
    """
    targets = read_features(as_vectors(polygons, "polygons"), FileOptions())
    with _study(units, counts, covariates, [method], **settings) as (prepared, (name,), notes):
        columns: dict[str, Any] = {}
        areas = None
        # Making the cells proves that every count is kept.
        prepared.cells(name)
        for year, people in prepared.counts(name).items():
            of_year = prepared.years[year]
            areas = areas or place(targets, of_year.partition.grid.extent())
            sums, covered = sums_of_pieces(of_year.partition, of_year.polygons, people, areas)
            suffix = f"_{year}" * (len(prepared.years) > 1)
            columns |= {
                _name(counts, prepared.study) + suffix: sums,
                f"share_covered{suffix}": covered,
            }
        result = (polygons if isinstance(polygons, gpd.GeoDataFrame) else targets).assign(**columns)
        result.attrs["notes"] = notes()
    return result


def regrid(
    grid: xr.DataArray | str | os.PathLike[str], like: xr.DataArray | str | os.PathLike[str]
) -> xr.DataArray:
    """Put a grid's counts on another raster's cells, with their sum kept.

    Each count is shared out by the exact overlap of its cell with the new ones. The two rasters may
    have any coordinate systems and cell sizes.

    Parameters
    ----------
    grid : xarray.DataArray or path
        Counts per cell. Further dimensions, such as ``year``, are kept.
    like : xarray.DataArray or path
        The raster whose cells to use. Its values are not read.

    Returns
    -------
    xarray.DataArray
        NaN where `grid` has no value.

    Warns
    -----
    ResultWarning
        If some of the counts lie outside `like`.

    Examples
    --------
    >>> import censusgrid as cg
    >>> units, layers = cg.simulated_city()
    >>> grid = cg.disaggregate(units, "people", method="areal", resolution=500)
    >>> in_degrees = cg.regrid(grid, like=layers["lights"].rio.reproject("EPSG:4326"))
    >>> round(float(in_degrees.sum() / grid.sum()), 4)
    1.0
    """
    source, target = without_nodata(as_grid(grid, "grid")), as_grid(like, "like")
    lattices = [Lattice.of(each) for each in (source, target)]
    result = xr.apply_ufunc(
        lambda cells: moved_totals(cells, *lattices),
        source.drop_vars(["outline", source.rio.grid_mapping], errors="ignore").load(),
        input_core_dims=[["y", "x"]],
        output_core_dims=[["y", "x"]],
        exclude_dims={"y", "x"},
        vectorize=True,
    ).assign_coords(y=target.y.values, x=target.x.values)
    result.attrs = {key: value for key, value in source.attrs.items() if key != "resolution"}
    result = result.rio.write_crs(target.rio.crs).rio.write_transform(lattices[1].transform)
    total = float(source.sum(dtype=float))
    # A difference of two grids has counts of both signs.
    if abs(lost := total - float(result.sum())) > 1e-6 * float(abs(source).sum()):
        message = f"{lost:,.6g} of the total of {total:,.6g} lie outside `like`, and are left out."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return result.rio.write_nodata(float("nan"))


def _name(counts: Columns, study: Study) -> str:
    return study.variable.name if isinstance(counts, Mapping) else str(counts)


@contextmanager
def _study(
    units: Features,
    counts: Columns,
    covariates: Mapping[str, Any] | str | None,
    methods: list[Any],
    threads: int | None = None,
    **settings: Any,
) -> Iterator[tuple[Prepared, list[str], Callable[[], list[str]]]]:
    """With the methods' names, and a function that gives the notes and warns of the serious."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"`threads` must be a whole number from 1, not {threads!r}.")
    with Arguments() as arguments:
        named = [each for each in methods if isinstance(each, str)]
        study = arguments.study(units, counts, covariates, named, **settings)
        prepared = Prepared(study, None, threads or os.cpu_count() or 1)
        names = list(map(prepared.name_of, methods))
        prepared.choose(names)

        def notes() -> list[str]:
            for note in filter(lambda each: isinstance(each, Caution), prepared.notes):
                warnings.warn(arguments.named(note), ResultWarning, stacklevel=3)
            return list(map(arguments.named, prepared.notes))

        yield prepared, names, notes
