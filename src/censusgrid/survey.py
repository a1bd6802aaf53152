"""The units of every year, and the grid that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np

from censusgrid.census.boundaries import Units, build_units, read_rows
from censusgrid.census.lattice import choose_crs, lay_grid
from censusgrid.config.census import Census, GridSettings
from censusgrid.core.coverage import Shapes
from censusgrid.core.grid import Grid
from censusgrid.plan import vintage


@dataclass(frozen=True)
class Survey:
    grid: Grid
    vintages: dict[int, str]
    """By year. The other fields are by vintage."""
    rows: dict[str, gpd.GeoDataFrame]
    units: dict[str, Units]

    def of(self, year: int) -> tuple[gpd.GeoDataFrame, Units]:
        return self.rows[self.vintages[year]], self.units[self.vintages[year]]

    def shapes(self) -> Shapes:
        return _shapes(self.units)


def survey(
    census: Census,
    years: Sequence[int],
    settings: GridSettings,
    threads: int = 1,
    window_cells: int | None = None,
) -> Survey:
    outline = census.outline()
    vintages = {year: vintage(outline, year) for year in years}
    outlines = {label: outline.at(year) for year, label in vintages.items()}
    rows = {label: read_rows(each) for label, each in outlines.items()}
    crs = choose_crs(settings, list(rows.values()))
    units = {label: build_units(rows[label], outlines[label], crs, threads) for label in rows}
    return Survey(lay_grid(_shapes(units), crs, settings, window_cells), vintages, rows, units)


def _shapes(units: dict[str, Units]) -> Shapes:
    return np.concatenate([each.polygons.shapes for each in units.values()])
