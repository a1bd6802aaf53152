"""From a grid and a file of polygons to a table of totals."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pydantic import ValidationError

from censusgrid.config.sources import FileOptions
from censusgrid.core.arrays import Floats
from censusgrid.core.geotiff import bounded_cache
from censusgrid.core.grid import Frame
from censusgrid.errors import InputError
from censusgrid.publish.columns import band_names, unused
from censusgrid.publish.csv_files import rounded
from censusgrid.zonal.areas import place, read_features
from censusgrid.zonal.grid_files import open_grid, outline_beside
from censusgrid.zonal.sums import zonal_sums
from censusgrid.zonal.tables import check_output, write_table

COVERED = "share_covered"
_ALL_BUT_SLIVERS = 0.999
# Grids are float32, so further digits would be noise.
_DIGITS = 8


def zonal(
    grid: Path,
    polygons: Path,
    output: Path | None = None,
    outline: Path | None = None,
    **options: str | None,
) -> None:
    """`options` are the `layer`, `crs` and `encoding` of the polygons."""
    inputs = [grid, polygons, *([outline] if outline else [])]
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if output:
        check_output(output, inputs)
    with bounded_cache(), open_grid(grid) as raster:
        left, _, _, top = raster.bounds
        extent = Frame(raster.crs.to_wkt(), left, top, raster.res[0], *raster.shape)
        border = read_features(str(outline or outline_beside(grid, raster)), FileOptions())
        study = place(border, extent).shapes
        features = read_features(str(polygons), _file_options(options))
        areas = place(features, extent)
        sums, covered = zonal_sums(
            raster,
            extent,
            shapely.get_parts(shapely.union_all(study)) if outline else study,
            areas.shapes,
        )
        bands, tags = band_names(raster.descriptions), raster.tags()

    sums[covered == 0] = np.nan
    share = np.array([rounded(each) for each in (covered / areas.whole_area).clip(max=1)])
    totals, notes = pd.DataFrame(index=features.index), _notes(share, areas.repairs, tags)
    for name, values in zip([*bands, COVERED], [*sums.T, share], strict=True):
        column = unused(name, [*features.columns, *totals.columns])
        totals[column] = [float(f"{value:.{_DIGITS}g}") for value in values]
        if column != name:
            notes.append(f"The name '{name}' is taken, so that column is '{column}'.")
    write_table(features, totals, output)
    for note in notes:
        print(note, file=sys.stderr)


def _notes(share: Floats, repairs: int, tags: dict[str, str]) -> list[str]:
    partly = (share > 0) & (share < _ALL_BUT_SLIVERS)
    counted = {
        "Invalid polygons that were repaired": repairs,
        "Rows without a polygon, and so without a total": np.isnan(share).sum(),
        "Polygons outside the study area, and so without a total": (share == 0).sum(),
        "Polygons partly outside, whose total is for the part inside": partly.sum(),
    }
    notes = [f"{what}: {number:,}." for what, number in counted.items() if number]
    if "counts_from" in tags:
        notes.append(f"The counts are {tags['counts']}, from those of {tags['counts_from']}.")
    return notes


def _file_options(options: dict[str, str | None]) -> FileOptions:
    try:
        return FileOptions.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"--{problem['loc'][0]}: {problem['ctx']['error']}.") from None
