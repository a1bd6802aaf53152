"""Open a grid that a run wrote, and find the outline that belongs to it."""

from pathlib import Path

import rasterio
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from censusgrid.errors import InputError
from censusgrid.publish.contents import FILE_NAME, Contents
from censusgrid.workflow.paths import OUTLINE, fill, within_results

_DEEPEST_GRID = 4


def open_grid(path: Path) -> DatasetReader:
    try:
        raster = rasterio.open(path)
    except RasterioIOError:
        raise InputError(
            f"{path} is no grid. Name one such as results/grids/blend/2020/100m.tif."
        ) from None
    tags = raster.tags()
    # Densities, coefficients and differences have the same tags, but their sums count nobody.
    holds_counts = raster.descriptions[0] == f"{tags.get('variable')} per cell"
    if not (holds_counts and {"method", "year"} <= set(tags)):
        raster.close()
        raise InputError(
            f"{path} is not a grid of counts as censusgrid wrote it. "
            "Name one in results/grids/ or results/exports/."
        )
    return raster


def outline_beside(path: Path, raster: DatasetReader) -> Path:
    tags = raster.tags()
    name = within_results(fill(OUTLINE, year=tags["year"]))
    # A results folder may be made of links, or a link may lead into one.
    above = [*path.absolute().parents[:_DEEPEST_GRID], *path.resolve().parents[:_DEEPEST_GRID]]
    results = next((folder for folder in above if (folder / FILE_NAME).is_file()), None)
    if results is None or not (results / name).is_file():
        raise InputError(
            f"{path} is without its outline, which totals along the study's border need. "
            f"Use the grid within its results folder or bundle, or give `--outline` their {name}."
        )
    contents = Contents.load(results / FILE_NAME)
    if (
        tags["method"] not in contents.methods
        or int(tags["year"]) not in contents.years
        or raster.res[0] not in contents.resolutions
    ):
        raise InputError(
            f"{path} is left from an earlier run: {results / FILE_NAME} does not list it. "
            "Put its method, year and resolution in the config, and run the study again."
        )
    return results / name
