"""A finished run on China's counties, as the regressions saw it."""

from dataclasses import dataclass
from pathlib import Path

from censusgrid import layout
from censusgrid.census.pieces import Partition
from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.core.store import open_store
from censusgrid.covariates.stack import Stack
from censusgrid.layout import EVERY, fill
from censusgrid.methods.regressions.fitting import RegressionModel, Rows, training_rows
from censusgrid.methods.task import Evidence


@dataclass(frozen=True)
class Counties:
    folder: Path

    def evidence(self, year: int) -> Evidence:
        def files(pattern: str, **values: object) -> list[Path]:
            return sorted(self.folder.glob(fill(pattern, fold=EVERY, year=year, **values)))

        pieces = open_store(files(layout.PIECES, vintage=EVERY, mask=EVERY, tile="*"))
        return Evidence(
            Partition(Grid.load(self.folder / layout.GRID), pieces),
            Stack(files(layout.COVARIATE, name="*", vintage=EVERY)),
            load(*files(layout.KNOWN_COUNTS)),
            open_store(files(layout.SUMMARIES, tile="*")),
            {},
        )

    def rows(self, year: int) -> Rows:
        return training_rows(self.evidence(year))[2]

    def model(self, method: str, year: int) -> RegressionModel:
        step = {"method": method, "fold": EVERY, "resolution": "*", "years": year}
        return load(*self.folder.glob(fill(layout.MODELS, **step)))[year]
