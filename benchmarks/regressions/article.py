"""RMSE, R² and Moran's I of the counties' densities, beside the article's Table 1."""

import numpy as np
import pandas as pd

from benchmarks.bench import markdown
from benchmarks.regressions.counties import Counties
from censusgrid import layout
from censusgrid.config.methods import Regressions
from censusgrid.core.arrays import Floats
from censusgrid.core.neighbours import nearest_others
from censusgrid.core.scores import Errors
from censusgrid.methods.regressions.fitting import ANNGWR, GWR, NNGWR, OLS, CoefficientField, Rows
from censusgrid.methods.regressions.local import best_bandwidth
from censusgrid.methods.task import Task
from censusgrid.validation.residuals import NEIGHBOURS, global_moran

# Its rows for 2010, the one year that it shares with these counts.
ARTICLE = {
    "ols": (166.1, 0.33, 0.3537),
    "gwr": (66.2, 0.91, 0.0027),
    "nngwr": (73.1, 0.89, 0.0242),
    "anngwr": (55.7, 0.94, 0.0042),
}
ARTICLE_YEAR, YEARS, SPLITS = 2010, (2010, 2020), 10


def beside_the_article(counties: Counties) -> str:
    mapped = pd.read_csv(
        counties.folder / layout.fill(layout.TABLE, table="moran"), index_col=[0, 1]
    )
    table = []
    for year in YEARS:
        rows = counties.rows(year)
        splits = [held_out(*rows.split(seed)) for seed in range(SPLITS)]
        for method, printed in ARTICLE.items():
            figures = [
                scores(counties.model(method, year).field, rows),
                mapped.loc[(method, year), ["rmse", "r2", "moran_i"]],
                np.median([split[method] for split in splits], axis=0),
            ]
            table.append(
                [
                    str(year),
                    f"`{method}`",
                    cell(*printed) if year == ARTICLE_YEAR else "",
                    *(cell(*each) for each in figures),
                    negative_land(counties, method, year),
                ]
            )
    protocols = ["In-sample", "In-sample, mapped", "Held out"]
    return markdown(["Year", "Method", "Article", *protocols, "Negative land"], table)


def held_out(train: Rows, test: Rows) -> dict[str, Floats]:
    """Not even the bandwidth has seen the test counties."""
    task, bandwidth = Task({}, 0, Regressions()), best_bandwidth(train.observations())
    found = {}
    for method, regression in zip(ARTICLE, (OLS, GWR, NNGWR, ANNGWR), strict=True):
        found[method] = scores(regression.field(train, bandwidth, task), test)
    return found


def scores(field: CoefficientField, rows: Rows) -> Floats:
    fitted = field.density(rows.centres, rows.layers)
    errors = Errors().add(fitted, rows.density).measures()
    moran = global_moran(rows.density - fitted, nearest_others(rows.centres, NEIGHBOURS))
    return np.array([errors["rmse"], errors["r2"], moran.i])


def negative_land(counties: Counties, method: str, year: int) -> str:
    evidence, model = counties.evidence(year), counties.model(method, year)
    partition, area = evidence.partition, 0.0
    for window in partition.grid.windows:
        area += partition.pieces(window).area[model.predict(evidence, window)["density"] < 0].sum()
    return f"{100 * area / partition.unit_area.sum():.2g} %" if area else "none"


def cell(rmse: float, r2: float, moran: float) -> str:
    return f"{rmse:,.0f} / {r2:.2f} / {moran:.3f}"
