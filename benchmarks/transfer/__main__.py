"""Move two censuses onto squares whose true counts are known: `python -m benchmarks.transfer`."""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rioxarray
import shapely
from rasterio.features import rasterize
from tobler.area_weighted import area_interpolate
from tobler.dasymetric import masked_area_interpolate

import censusgrid as cg
from benchmarks.bench import Bench, markdown, publish_timings

REPEATS = 1
HOUSING = ["Wohnbaufläche", "Besonderes Wohngebiet", "Mischfläche"]
Job = tuple[gpd.GeoDataFrame, gpd.GeoDataFrame, Path, list[int]]
"""Units with `people`, squares with their `truth`, a raster of land use, and its housing."""


def squares(truth: Path, factor: int) -> gpd.GeoDataFrame:
    """Those that lie wholly in the study area."""
    cells = rioxarray.open_rasterio(truth, masked=True).squeeze("band")
    sums = cells.coarsen(x=factor, y=factor, boundary="trim").reduce(np.sum)
    table = sums.to_dataframe("truth").reset_index().dropna(subset="truth", ignore_index=True)
    half = factor * cells.rio.resolution()[0] / 2
    shapes = shapely.box(table.x - half, table.y - half, table.x + half, table.y + half)
    return gpd.GeoDataFrame({"truth": table.truth.to_numpy()}, geometry=shapes, crs=cells.rio.crs)


def with_counts(units: gpd.GeoDataFrame, key: str, counts: pd.Series) -> gpd.GeoDataFrame:
    units = units.dissolve(units[key].astype(int).to_numpy())[["geometry"]]
    return units.assign(people=counts[units.index]).reset_index(drop=True)


def cologne(bench: Bench) -> Job:
    folder = bench.config("cologne").parent
    targets = squares(folder / "truth/2022.tif", 5)
    units = gpd.read_file(folder / "stadtteile.shp").to_crs(targets.crs)
    plan = gpd.read_file(folder / "landuse_plan.shp").to_crs(targets.crs)
    codes, names = pd.factorize(plan.Langname)
    like = rioxarray.open_rasterio(folder / "truth/2022.tif").rio.reproject(
        targets.crs, resolution=25
    )
    uses = rasterize(
        zip(plan.geometry, codes + 1, strict=True), like.rio.shape, transform=like.rio.transform()
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    raster = bench.work / "land_use.tif"
    like.copy(data=uses[None].astype("uint8")).drop_attrs(deep=False).rio.to_raster(raster)
    units = with_counts(
        units, "NUMMER", pd.read_csv(folder / "stadtteile_counts.csv", index_col="code").pop2022
    )
    return units, targets, raster, [list(names).index(name) + 1 for name in HOUSING]


def flanders(bench: Bench) -> Job:
    folder = bench.config("flanders").parent
    targets = squares(folder / "truth/2021.tif", 2)
    units = gpd.read_file(folder / "municipalities.gpkg").to_crs(targets.crs)
    counts = pd.read_csv(folder / "counts.csv", index_col="nis").query("year == 2021").residents
    units = with_counts(units, "CD_MUNTY_REFNIS", counts)
    return units, targets, folder / "corine_2018_100m_north.tif", [1, 2]


def measured(move: Callable[[], gpd.GeoDataFrame], truth: pd.Series) -> list[str]:
    """The first call, which imports and compiles, is not timed."""
    estimate, seconds = move().people.fillna(0).to_numpy(), []
    for _ in range(REPEATS):
        start = time.perf_counter()
        move()
        seconds.append(time.perf_counter() - start)
    misplaced = 50 * np.abs(estimate - truth).sum() / truth.sum()
    return [f"{statistics.median(seconds):.2f}", f"{misplaced:.1f}"]


def main() -> None:
    bench, _ = Bench.from_command_line(argparse.ArgumentParser(description=__doc__))
    warnings.simplefilter("ignore")
    rows = []
    for name, job in [("Cologne, to 500 m", cologne), ("Flanders, to 2 km", flanders)]:
        units, targets, raster, housing = job(bench)
        ours = partial(cg.transfer, units, "people", targets)
        theirs = {"source_df": units, "target_df": targets, "extensive_variables": ["people"]}
        theirs["allocate_total"] = False
        land_use = {"raster": raster, "pixel_values": housing, "nodata": 0}
        pairs = {
            "Area alone": (partial(area_interpolate, **theirs), partial(ours, method="areal")),
            "Land use": (
                partial(masked_area_interpolate, **theirs, **land_use),
                partial(ours, {"use": {"kind": "classes", "path": raster}}),
            ),
        }
        for given, moves in pairs.items():
            rows.append(
                [name, given, *(x for move in moves for x in measured(move, targets.truth))]
            )
    header = ["Job", "Given", "tobler, s", "% misplaced", "`transfer`, s", "% misplaced"]
    publish_timings("transfer", markdown(header, rows), REPEATS)


main()
