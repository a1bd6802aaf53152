"""Studies from a few polygons or from settings, prepared in one process."""

import numpy as np
import pandas as pd

from builders.geodata import CRS, write_features
from censusgrid.config.study import Study
from censusgrid.pipeline import prepare
from censusgrid.plan import Plan
from censusgrid.plan.timeline import resolve


def plan_of(study):
    """Without a grid, which only the boundaries can give."""
    return Plan(resolve(study), grid=None)


def prepare_settings(folder, settings, **options):
    return prepare(Study.model_validate(settings, context={"folder": folder}), folder, **options)


def settings_of_units(folder, shapes, counts=None, crs=CRS, ids=None, **settings):
    """One level of units, whose counts are a column of the boundaries."""
    columns = {
        "unit": ids or [f"u{index}" for index in range(len(shapes))],
        "people": [100] * len(shapes) if counts is None else counts,
    }
    write_features(folder / "units.gpkg", shapes, columns, crs)
    levels = [{"name": "unit", "id": "unit", "counts": {"value": "people"}}]
    return {
        "years": [2020],
        "census": {"boundaries": "units.gpkg", "levels": levels},
        "grid": {"crs": crs, "resolutions": [200, 100]},
        "methods": ["areal"],
        **settings,
    }


def prepare_units(folder, shapes, window_cells=None, **settings):
    settings = settings_of_units(folder, shapes, **settings)
    return prepare_settings(folder, settings, window_cells=window_cells)


def piece_table(year, counts=None):
    """One row per finest piece, with its place in the whole grid and its unit's id."""
    grid, ids, parts = year.partition.grid, np.array(year.census.hierarchy.tiers[-1].ids), []
    for window in grid.windows:
        pieces = year.partition.pieces(window)
        x, y = pieces.centres()
        columns = {
            "row": ((grid.top - y) // grid.finest).astype(int),
            "column": ((x - grid.left) // grid.finest).astype(int),
            "unit": ids[pieces.unit],
            "area": pieces.area,
            "habitable": pieces.habitable,
            "people": counts[window]["count"].astype(float) if counts else np.nan,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
