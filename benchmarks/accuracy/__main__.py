import argparse
import json
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.places import publish_places
from benchmarks.bench import Bench, markdown, publish, published, run_product, timed
from benchmarks.yardsticks import ARTICLE_BANDWIDTH, FOREST_BANDWIDTH, Peers
from censusgrid.census.boundaries import read_rows
from censusgrid.config.loading import load_study
from censusgrid.config.methods import METHODS

COARSE = "flanders, 23 units"
FOREST, ARTICLE = "forest", "article"
TITLES = {name: f"`{name}`" for name in METHODS}
TITLES |= {FOREST: "WorldPop forest", ARTICLE: "Article, in R"}
# What a user would choose from the layers' meaning alone.
WEIGHTS = {
    "cologne": {"by": "zoning", "classes": {"residential": 1, "inner_residential": 2, "mixed": 1}},
    "flanders": {"by": "built"},
    "china": {"by": "lights"},
}


@dataclass(frozen=True)
class Column:
    case: str
    year: int
    cell_size: int | None
    """None where the truth is per unit."""

    @property
    def label(self) -> str:
        scale = f"{self.cell_size} m" if self.cell_size else "counties"
        return f"{self.case.capitalize()}, {self.year}, {scale}"


COLUMNS = [
    *(Column("cologne", year, size) for year in (2022, 2011) for size in (100, 1000)),
    *(Column("flanders", year, 1000) for year in (2021, 2011)),
    Column(COARSE, 2021, 1000),
    *(Column("china", year, None) for year in (2020, 2010)),
]
# R needs hours for the others.
ARTICLE_RUNS = {("cologne", 2022), ("cologne", 2011), ("flanders", 2021)}


def coarse_flanders(bench: Bench, folder: Path) -> Path:
    """Flanders with only the totals of its arrondissements."""
    census = load_study(bench.config("flanders")).census
    parent, child = (level.id[0] for level in census.levels)
    rows, table = read_rows(census), census.levels[-1].counts
    counts = pd.read_csv(table.path[0], dtype={table.id[0]: str})
    counts[parent] = counts[table.id[0]].map(dict(zip(rows[child], rows[parent], strict=True)))
    folder.mkdir(parents=True, exist_ok=True)
    counts.groupby([table.year, parent])[table.value].sum().to_csv(folder / "counts.csv")
    totals = {"path": "counts.csv", "id": parent, "year": table.year, "value": table.value}
    level = {"name": "arrondissement", "id": parent, "counts": totals}
    settings = {"boundaries": census.boundaries[0], "levels": [level]}
    return bench.variant("flanders", folder, census=settings, years=[2021])


def score(bench: Bench, column: Column, grid: Path) -> str:
    case = bench.config(column.case.partition(",")[0]).parent
    arguments = [grid, case / "truth" / f"{column.year}.tif", column.cell_size]
    if column.cell_size is None:
        tables = case / "counties.parquet", case / "county_counts.csv"
        arguments = ["--units", grid, *tables, "county", f"pop{column.year}"]
    lines = timed(sys.executable, bench.shared / "score.py", *arguments).output.splitlines()
    figures = json.loads(lines[-1])
    return f"{figures['misplaced']:.1f} ({figures['rmse']:,.{1 if figures['rmse'] < 100 else 0}f})"


def measure(bench: Bench, case: str, names: list[str]) -> dict[str, dict[str, str]]:
    """The cells of the case's columns, by method or peer."""
    folder = bench.work / "accuracy" / case
    config = coarse_flanders(bench, folder) if case == COARSE else bench.config(case)
    cells: dict[str, dict[str, str]] = {name: {} for name in names}
    if methods := [name for name in names if name in METHODS]:
        weights = f"weighted={json.dumps(WEIGHTS[case.partition(',')[0]])}"
        run_product(config, folder, "grids", "--config", f"methods={json.dumps(methods)}", weights)
    finest = load_study(config).grid.resolutions[-1]
    for column, name in product((each for each in COLUMNS if each.case == case), names):
        peers = Peers(bench, case, config, column.year)
        if name in METHODS:
            grid = folder / f"results/grids/{name}/{column.year}/{finest}m.tif"
        elif name == FOREST:
            peers.forest()
            grid = peers.grid(FOREST_BANDWIDTH)
        elif (case, column.year) in ARTICLE_RUNS:
            peers.article()
            grid = peers.grid(ARTICLE_BANDWIDTH)
        else:
            continue
        cells[name][column.label] = score(bench, column, grid)
        print(name, column.label, cells[name][column.label], sep="  ", flush=True)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.accuracy")
    parser.add_argument(
        "--only", nargs="+", choices=TITLES, help="the rows to measure; the others stay as they are"
    )
    bench, options = Bench.from_command_line(parser)
    names = options.only or [name for name in TITLES if name != ARTICLE or bench.rscript]
    if ARTICLE in names and not bench.rscript:
        parser.error(f"{ARTICLE} needs --rscript")
    if "blend" in names:
        publish_places(bench)
    cells: dict[str, dict[str, str]] = {name: {} for name in names}
    for case in dict.fromkeys(column.case for column in COLUMNS):
        for name, measured in measure(bench, case, names).items():
            cells[name] |= measured
    header = [column.label for column in COLUMNS]
    rows = {row[0]: row for row in published("accuracy.md", "scores")}
    for name in names:
        rows[TITLES[name]] = [TITLES[name], *(cells[name].get(label, "") for label in header)]
    ordered = [rows[title] for title in TITLES.values() if title in rows]
    publish("accuracy.md", "scores", markdown(["Method", *header], ordered))


main()
