"""The peers, run once per input. Delete their folder under the work folder to run them again."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

from benchmarks.bench import Bench, Timing, timed
from censusgrid.config.loading import load_study

FOREST_BANDWIDTH = 600
ARTICLE_BANDWIDTH = 2500


@dataclass(frozen=True)
class Peers:
    bench: Bench
    name: str
    config: Path
    year: int

    def export(self, bandwidth: int) -> Timing:
        script, folder = self.bench.shared / "peers" / "export_cells.py", self._folder(bandwidth)
        command = sys.executable, script, self.config, self.year, folder, bandwidth
        return _once(folder / "export.json", lambda: timed(*command))

    def forest(self) -> Timing:
        return self._run(FOREST_BANDWIDTH, sys.executable, "worldpop_rf.py")

    def article(self) -> Timing:
        sizes = ",".join(map(str, load_study(self.config).grid.resolutions))
        return self._run(ARTICLE_BANDWIDTH, self.bench.rscript, "stepwise_rfrk.R", sizes)

    def grid(self, bandwidth: int) -> Path:
        """The result of `forest` or `article`, by its bandwidth, as a GeoTIFF."""
        folder, settings = self._folder(bandwidth), load_study(self.config).grid
        size = settings.resolutions[-1]
        x, y = pd.read_csv(folder / "cells.csv", usecols=["x", "y"], engine="pyarrow").to_numpy().T
        column, row = ((offset / size).round().astype(int) for offset in (x - x.min(), y.max() - y))
        people = np.full((1, row.max() + 1, column.max() + 1), np.nan, np.float32)
        people[0, row, column] = pd.read_csv(folder / "people.csv")["count"]
        transform = rasterio.Affine(size, 0, x.min() - size / 2, 0, -size, y.max() + size / 2)
        shape = dict(zip(["count", "height", "width"], people.shape, strict=True))
        profile = {"crs": settings.crs, "transform": transform, "nodata": np.nan, **shape}
        with rasterio.open(folder / "people.tif", "w", dtype="float32", **profile) as raster:
            raster.write(people)
        return folder / "people.tif"

    def _run(self, bandwidth: int, interpreter: object, script: str, *more: str) -> Timing:
        self.export(bandwidth)
        folder = self._folder(bandwidth)
        files = [folder / name for name in ("cells.csv", "counts.csv", "people.csv")]
        command = interpreter, self.bench.shared / "peers" / script, *files, *more
        return _once(folder / "peer.json", lambda: timed(*command))

    def _folder(self, bandwidth: int) -> Path:
        return self.bench.work / "yardsticks" / f"{self.name}-{self.year}-{bandwidth}"


def _once(record: Path, run: Callable[[], Timing]) -> Timing:
    if not record.exists():
        run().save(record)
    return Timing.load(record)
