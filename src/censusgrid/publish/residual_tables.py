"""The tables of residuals and of their spatial autocorrelation."""

from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from censusgrid.assess.moran import GlobalMoran, LocalMoran
from censusgrid.assess.residuals import Residuals
from censusgrid.core.scores import Errors
from censusgrid.publish.csv_files import Table, rounded

ByModel = Mapping[tuple[str, int], tuple[Residuals, GlobalMoran, LocalMoran]]
"""By method and year."""


def moran(by_model: ByModel) -> Table:
    yield ["method", "year", "n", "rmse", "r2", "neighbours", "moran_i", "expected_i", "z", "p"]
    for labels, (each, overall, _) in by_model.items():
        errors = Errors().add(*each.densities).measures()
        figures = [errors["n"], errors["rmse"], errors["r2"], each.places.neighbours.shape[1]]
        yield [*labels, *map(rounded, [*figures, *astuple(overall)])]


def residuals(by_model: ByModel) -> Table:
    figures = ["habitable_km2", "predicted", "residual", "local_i", "p"]
    yield ["method", "year", "level", "id", "remainder", "census", *figures, "cluster"]
    for labels, (each, _, local) in by_model.items():
        places = each.places
        columns = np.column_stack([places.habitable, each.predicted, each.values, local.i, local.p])
        for name, count, row, cluster in zip(
            places.names, places.count.tolist(), columns.tolist(), local.cluster, strict=True
        ):
            yield [*labels, *name, count, *map(rounded, row), cluster]
