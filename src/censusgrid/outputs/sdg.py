"""SDG indicator 11.3.1, for the cells and for every level of the census."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

from censusgrid.census.pieces import Partition, Pieces
from censusgrid.census.zones import Hierarchy
from censusgrid.config.sdg import Sdg
from censusgrid.core.arrays import Bools, Floats, Ints, block_sum, ratio, sum_by
from censusgrid.core.files import replacing
from censusgrid.core.threads import Lazy
from censusgrid.errors import InputError, listing
from censusgrid.io.cog import writing_cog
from censusgrid.io.csv_files import Table, labelled, write_csv
from censusgrid.io.geotiff import write_frame
from censusgrid.outputs.built_up import MappedYear, common_sums
from censusgrid.outputs.model_rasters import write_cell_values

BANDS = ["ratio", "class", "lcr", "pgr", "undefined"]
CLASSES = ["ratio ≤ -1", "ratio in (-1, 0]", "ratio in (0, 1]", "ratio in (1, 2]", "ratio > 2"]
REASONS = [
    "outside the study area or the built-up data in one year",
    "no built-up land in one year or both",
    "uninhabited in one year or both",
    "population unchanged",
]
# Counts and shares are stored as float32. Its rounding must not decide a class or a sign.
_UNCHANGED = 1e-6
_EDGES = np.array([-1, 0, 1, 2]) + 1e-5 * np.array([1, 0, 1, 2])
_SQUARE_METRE = 1e-6
WHOLE = "whole study"
_SUMS = ["area_km2", "built_start_km2", "built_end_km2", "count_start", "count_end"]
_COLUMNS = ["start_year", "end_year", *_SUMS, "lcr", "pgr", "ratio", "class", "undefined"]
_NOTICEABLE = 0.001


@dataclass(frozen=True)
class Indicator:
    settings: Sdg
    period: tuple[int, int]
    built_period: tuple[int, int]
    kinds: tuple[str, str] = ("census", "census")
    """Whether the counts of each year are a census's, or estimated."""

    def of(self, sums: Floats) -> Floats:
        """`BANDS` from km² of land, km² built at the start and the end, and the two counts."""
        area, built, counts = sums[0], sums[1:3], sums[3:5]
        is_built = built.min(axis=0) >= _SQUARE_METRE
        is_inhabited = counts.min(axis=0) >= self.settings.min_count * (1 - _UNCHANGED)
        growth = _log_growth(built, is_built)
        growth = np.expm1(growth) if self.settings.land_rate == "linear" else growth
        lcr = growth / np.ptp(self.built_period)
        pgr = _log_growth(counts, is_inhabited) / np.ptp(self.period)
        reason = np.select([area <= 0, ~is_built, ~is_inhabited, pgr == 0], [1, 2, 3, 4])
        # Adding 0 takes the sign off a zero.
        quotient = lcr / np.where(reason > 0, np.nan, pgr) + 0.0
        rank = np.where(reason > 0, np.nan, np.searchsorted(_EDGES, quotient) + 1)
        return np.stack([quotient, rank, lcr, pgr, reason])


@dataclass(frozen=True)
class SdgFiles:
    units: str | Path
    cells: str | Path
    classes: str | Path
    cell_raster: str | Path
    level_rasters: Sequence[str | Path]


def write_sdg(
    indicator: Indicator,
    start: MappedYear,
    end: MappedYear,
    hierarchy: Hierarchy,
    files: SdgFiles,
    variable: Mapping[str, str],
    tags: Mapping[str, object],
    threads: int = 1,
) -> list[str]:
    """`hierarchy` is that of the end year. Returns notes."""
    if start.built.layers == end.built.layers:
        raise InputError(
            f"sdg.built: {listing(indicator.settings.built or [])} holds the same values in "
            f"{indicator.period[0]} and {indicator.period[1]}. Is one file a copy of the other?"
        )
    grid = end.partition.grid
    size = min(grid.resolutions, key=lambda each: abs(each - 1000))
    basis = dict(zip(["start_counts", "end_counts"], indicator.kinds, strict=True))
    basis["land_rate"] = indicator.settings.land_rate
    labels = {**variable, **basis}
    tags = {**tags, **basis, "start_year": indicator.period[0], "end_year": indicator.period[1]}
    unit_sums, cell_tally = (
        np.zeros((hierarchy.units, len(_SUMS))),
        np.zeros(len(CLASSES) + len(REASONS)),
    )

    def of_window(window: int) -> tuple[Floats, Floats, Floats]:
        pieces, sums = end.partition.pieces(window), common_sums(start, end, window)
        cells = pieces.per_cell(sums).T.reshape(-1, *pieces.frame.shape)
        cells = block_sum(cells, size // grid.finest)
        bands = np.full((len(BANDS), cells[0].size), np.nan)
        mapped = np.union1d(*(year.partition.pieces(window, size).cell for year in (start, end)))
        bands[:, mapped] = indicator.of(cells.reshape(len(cells), -1)[:, mapped])
        return sum_by(pieces.unit, sums), cells, bands.reshape(-1, *cells.shape[1:])

    def cell_rows(raster: rasterio.io.DatasetWriter) -> Table:
        yield ["x", "y", *_COLUMNS]
        for window, (per_unit, cells, bands) in Lazy(of_window, grid.windows).stream(threads):
            frame = grid.frame(window, size)
            write_frame(raster, frame, bands)
            unit_sums[: len(per_unit)] += per_unit
            cell_tally[:] += _tally(bands[:, np.isfinite(bands[-1])])
            row, column = np.nonzero(cells[1:3].any(axis=0))
            x, y = frame.left + (column + 0.5) * size, frame.top - (row + 0.5) * size
            figures = _rows(indicator, cells[:, row, column], bands[:, row, column])
            yield from (
                [*xy, *rest] for *xy, rest in zip(x.tolist(), y.tolist(), figures, strict=True)
            )

    with (
        replacing(files.cell_raster) as draft,
        writing_cog(draft, grid, size, BANDS, tags, threads, overviews="nearest") as raster,
    ):
        write_csv(labelled(cell_rows(raster), labels), files.cells)

    whole = unit_sums.sum(axis=0)
    rows = [[WHOLE, "", *next(_rows(indicator, whole[:, None], indicator.of(whole[:, None])))]]
    tallies = {}
    for tier, path in zip(hierarchy.tiers, files.level_rasters, strict=True):
        sums = sum_by(tier.of_unit, unit_sums, len(tier.ids)).T
        bands = indicator.of(sums)
        tallies[tier.name] = _tally(bands)
        figures = zip(tier.ids, _rows(indicator, sums, bands), strict=True)
        rows += [[tier.name, name, *rest] for name, rest in figures]
        _write_level(end.partition, bands[:, tier.of_unit], path, tags, threads)
    tallies[f"{size} m cells"] = cell_tally
    write_csv(labelled(iter([["level", "id", *_COLUMNS], *rows]), labels), files.units)
    write_csv(_classes(tallies), files.classes)
    return [*_source_notes(indicator, start, end, whole), *_undefined_notes(tallies)]


def _tally(bands: Floats) -> Floats:
    """How many fall in each of `CLASSES`, and then under each of `REASONS`."""
    rank, reason = bands[BANDS.index("class")], bands[BANDS.index("undefined")]
    outcome = np.where(reason > 0, len(CLASSES) + reason, rank).astype(int) - 1
    return np.bincount(outcome, minlength=len(CLASSES) + len(REASONS)).astype(float)


def _log_growth(pair: Floats, defined: Bools) -> Floats:
    growth = np.log(np.where(defined, ratio(pair[1], pair[0]), np.nan))
    return np.where(abs(growth) < _UNCHANGED, 0, growth)


def _rows(indicator: Indicator, sums: Floats, bands: Floats) -> Iterator[list[object]]:
    """Rounded, since further digits are the noise of float32."""
    figures = np.concatenate([sums[:3].round(7), sums[3:].round(3), bands[[2, 3]].round(9)])
    quotients, ranks, reasons = bands[0].round(5).tolist(), bands[1].tolist(), bands[4].astype(int)
    texts = ["", *REASONS]
    for row, quotient, rank, reason in zip(
        figures.T.tolist(), quotients, ranks, reasons, strict=True
    ):
        yield [*indicator.period, *row, quotient, rank, texts[reason]]


def _write_level(
    partition: Partition,
    unit_bands: Floats,
    path: str | Path,
    tags: Mapping[str, object],
    threads: int,
) -> None:
    """Each cell takes the values of the unit that has most of it."""

    def values(_: int, pieces: Pieces) -> tuple[Ints, Floats]:
        largest = np.zeros(pieces.frame.cells)
        np.maximum.at(largest, pieces.cell, pieces.area)
        main = pieces.area == largest[pieces.cell]
        return pieces.cell[main], unit_bands[:, pieces.unit[main]]

    size = partition.grid.finest
    write_cell_values(partition, size, values, BANDS, path, tags, threads, overviews="nearest")


def _classes(tallies: Mapping[str, Floats]) -> Table:
    yield ["level", "class", "meaning", "n", "percent"]
    outcomes = [*enumerate(CLASSES, 1), *(("", reason) for reason in REASONS)]
    for level, counts in tallies.items():
        for outcome, n in zip(outcomes, counts.tolist(), strict=True):
            yield [level, *outcome, n, round(100 * n / float(counts.sum()), 3)]


def _source_notes(
    indicator: Indicator, start: MappedYear, end: MappedYear, whole: Floats
) -> Iterator[str]:
    first, last = indicator.period
    if indicator.built_period != indicator.period:
        yield "the land consumption rate is that of {} to {}".format(*indicator.built_period)
    for year, kind in zip(indicator.period, indicator.kinds, strict=True):
        if kind != "census":
            yield f"the counts of {year} are {kind}, so the population growth rate is estimated"
    if start.polygons:
        yield f"the people of {first} are summed onto the units of {last}"
    for year, mapped in zip(indicator.period, (start, end), strict=True):
        if (alone := 1 - whole[0] / mapped.partition.unit_area.sum()) > _NOTICEABLE:
            yield f"{100 * alone:.3g} % of the land of {year} is not in both years, and is left out"
        if mapped.built.sources_with_gaps:
            yield f"cells without data on built-up land in {year} are left out of both years"


def _undefined_notes(tallies: Mapping[str, Floats]) -> Iterator[str]:
    for level, counts in tallies.items():
        by_reason = zip(REASONS, counts[len(CLASSES) :], strict=True)
        if reasons := [f"{reason}: {n:,.0f}" for reason, n in by_reason if n]:
            undefined = f"{counts[len(CLASSES) :].sum():,.0f} of {counts.sum():,.0f}"
            yield f"{level}: undefined in {undefined} ({'; '.join(reasons)})"
