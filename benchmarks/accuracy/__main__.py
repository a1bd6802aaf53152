import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.bench import Bench, markdown, publish, run_product, timed
from benchmarks.yardsticks import ARTICLE_BANDWIDTH, FOREST_BANDWIDTH, Peers
from censusgrid.census.boundaries import read_rows
from censusgrid.config.loading import load_study
from censusgrid.fit.registry import METHODS

COARSE = "flanders, 23 units"


@dataclass(frozen=True)
class Row:
    case: str
    year: int
    cell_size: int | None
    """None where the truth is per unit."""

    @property
    def label(self) -> str:
        scale = f"{self.cell_size} m" if self.cell_size else "counties"
        return f"{self.case.capitalize()}, {self.year}, {scale}"


ROWS = [
    *(Row("cologne", year, size) for year in (2022, 2011) for size in (100, 1000)),
    *(Row("flanders", year, 1000) for year in (2021, 2011)),
    Row(COARSE, 2021, 1000),
    *(Row("china", year, None) for year in (2020, 2010)),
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


def score(bench: Bench, row: Row, grid: Path) -> str:
    case = bench.config(row.case.partition(",")[0]).parent
    arguments = [grid, case / "truth" / f"{row.year}.tif", row.cell_size]
    if row.cell_size is None:
        tables = case / "counties.parquet", case / "county_counts.csv"
        arguments = ["--units", grid, *tables, "county", f"pop{row.year}"]
    lines = timed(sys.executable, bench.shared / "score.py", *arguments).output.splitlines()
    figures = json.loads(lines[-1])
    return f"{figures['misplaced']:.1f} ({figures['rmse']:,.{1 if figures['rmse'] < 100 else 0}f})"


def main() -> None:
    bench, _ = Bench.from_command_line(argparse.ArgumentParser(prog="benchmarks.accuracy"))
    table = []
    for case in dict.fromkeys(row.case for row in ROWS):
        folder = bench.work / "accuracy" / case
        config = coarse_flanders(bench, folder) if case == COARSE else bench.config(case)
        run_product(config, folder, "grids", "--config", f"methods=[{','.join(METHODS)}]")
        finest = load_study(config).grid.resolutions[-1]
        for row in (row for row in ROWS if row.case == case):
            grids = [folder / f"results/grids/{name}/{row.year}/{finest}m.tif" for name in METHODS]
            peers = Peers(bench, case, config, row.year)
            peers.forest()
            cells = [score(bench, row, grid) for grid in [*grids, peers.grid(FOREST_BANDWIDTH)]]
            cells.append("not run")
            if bench.rscript and (case, row.year) in ARTICLE_RUNS:
                peers.article()
                cells[-1] = score(bench, row, peers.grid(ARTICLE_BANDWIDTH))
            table.append([row.label, *cells])
            print(*table[-1], sep="  ", flush=True)
    header = ["Case", *(f"`{name}`" for name in METHODS), "WorldPop forest", "Article, in R"]
    publish("accuracy.md", "scores", markdown(header, table))


main()
