import argparse
import time
from pathlib import Path

import astropy.convolution
import geopandas as gpd
import numpy as np
import rasterio
import shapely
from scipy.ndimage import binary_erosion
from tobler.pycno.pycno import pycno

from benchmarks.bench import Bench, markdown, publish_timings
from censusgrid.config.loading import load_study
from censusgrid.config.study import Study
from censusgrid.pipeline import prepare

# The case, its year, the cell size, and tobler's `converge`, whose default is 3.
RACES = [
    ("cologne", 2022, 100, 3),
    ("flanders", 2021, 500, 3),
    ("cologne", 2022, 250, 3),
    ("cologne", 2022, 250, 5),
]


def units_of(config: Path, year: int, folder: Path) -> gpd.GeoDataFrame:
    """The case's units and counts, moved so that tobler's cells and the product's coincide."""
    study = load_study(config, {"years": [year]})
    prepared = prepare(study.model_copy(update={"covariates": {}, "mask": None}), folder)
    given = prepared.years[year]
    parts = gpd.GeoDataFrame(geometry=given.polygons.shapes, crs=given.partition.grid.crs)
    units = parts.dissolve(given.polygons.unit).assign(people=given.census.counts[-1])
    left, _, _, top = units.total_bounds
    corner = given.partition.grid.left - left, given.partition.grid.top - top
    return units.set_geometry(shapely.transform(units.geometry.values, lambda xy: xy + corner))


def ours(units: gpd.GeoDataFrame, size: int, folder: Path) -> tuple[np.ndarray, float]:
    """From the file of units to the verified GeoTIFF."""
    units.assign(unit=units.index).to_file(folder / "units.gpkg")
    level = {"name": "unit", "id": "unit", "counts": {"value": "people"}}
    settings = {
        "census": {"boundaries": "units.gpkg", "levels": [level]},
        "grid": {"crs": units.crs.to_string(), "resolutions": [size]},
    }
    start = time.process_time()
    study = Study.model_validate(settings, context={"folder": folder})
    (paths,) = prepare(study, folder).write("pycnophylactic").values()
    seconds = time.process_time() - start
    with rasterio.open(paths[size]) as raster:
        return raster.read(1), seconds


def race(bench: Bench, case: str, year: int, size: int, converge: int) -> list[str]:
    folder = bench.work / "pycnophylactic" / case
    folder.mkdir(parents=True, exist_ok=True)
    units = units_of(bench.config(case), year, folder)
    # The first call loads libraries and compiled code.
    ours(units, size, folder)
    grid, seconds = ours(units, size, folder)
    start = time.process_time()
    theirs, _, _ = pycno(units, "people", size, converge=converge, verbose=False)
    their_seconds = time.process_time() - start

    # tobler takes a cell on the edge whole or not at all, so only inner cells compare.
    grid = grid[: theirs.shape[0], : theirs.shape[1]]
    inner = binary_erosion(np.isfinite(grid), np.ones((3, 3))) & np.isfinite(theirs)
    apart = 50 * np.abs(grid - theirs)[inner].sum() / theirs[inner].sum()
    figures = f"{seconds:.2f}", f"{their_seconds:.1f}", f"{their_seconds / seconds:.0f}"
    return [f"{case.capitalize()}, {size} m", str(converge), *figures, f"{apart:.1f}"]


def main() -> None:
    bench, _ = Bench.from_command_line(argparse.ArgumentParser(prog="benchmarks.pycnophylactic"))
    # tobler warns on every sweep that there are cells outside the units.
    astropy.log.setLevel("ERROR")
    header = [
        "Case",
        "`converge`",
        "CPU seconds",
        "tobler's",
        "Times as fast",
        "% apart",
    ]
    rows = [race(bench, *each) for each in RACES]
    publish_timings("tobler", markdown(header, rows))


if __name__ == "__main__":
    main()
