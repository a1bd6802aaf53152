"""The counts: the census as given, its change between the years, and its groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.outputs.scales import diverging_scale, even_scale, steps_for
from censusgrid.outputs.wording import (
    UNKNOWN,
    length,
    number,
    percent,
    relative_change,
    sentence_case,
    shortened,
    signed,
    suffix,
)
from censusgrid.report.blocks import (
    Block,
    Collapsible,
    Gallery,
    Picture,
    Section,
    Table,
    first_and_last,
)
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import CellValues
from censusgrid.report.maps import grid_map, map_of_cells, map_of_zones
from censusgrid.report.results import Results

_MAX_MAPS = 4
_MAX_OPEN_ROWS = 24


def census_section(results: Results, writer: FigureWriter) -> Section:
    estimates = (
        " A year without a census takes each unit's count from the straight line through two "
        "censuses."
    )
    blocks: list[Block] = [
        f"The census gives the {results.variable} of each unit, but not where in the unit it lies."
        f"{estimates * bool(results.estimated)} The grids share out these counts, and the run has "
        "checked that they add up to every count that is marked as kept below. The colours are "
        "those of the map above.",
        first_and_last([_census_map(results, writer, year) for year in results.years]),
        _levels(results),
        *_changes(results),
    ]
    return Section("census", "The census" if results.counted else "The counts", blocks)


def _changes(results: Results) -> list[Block]:
    notes = results.count_notes
    rows = [[results.label(year), note] for year in notes for note in notes[year]]
    caption = "What was done to the tables of counts. All maps and sums show the counts after it"
    return [Table(caption, ["Year", "Note"], rows, 2, holds_notes=True)] if rows else []


def _census_map(results: Results, writer: FigureWriter, year: int) -> Picture:
    zones = results.maps.zones(year)
    return writer.write(
        map_of_zones(results.maps, year, zones.densities(), zones.count == 0, results.maps.scale),
        f"census{suffix(year)}",
        f"{sentence_case(results.variable)} by census unit{results.when(year)}",
        f"Units with a count: {len(zones.count):,}",
        f"{results.origin(year).capitalize()} {results.unit} per km² of each unit's whole area.",
    )


def _levels(results: Results) -> Table:
    rows = []
    for year, census in results.censuses.items():
        tiers = zip(census.counts.hierarchy.tiers, census.counts.counts, strict=True)
        for depth, (tier, counts) in enumerate(tiers):
            known = np.isfinite(counts)
            kept = "yes" if depth < census.counts.kept_tiers else "no"
            median = np.median(np.bincount(tier.of_unit, census.partition.unit_area))
            sizes = map(number, (len(counts), known.sum(), median))
            total = [number(counts[known].sum()), kept] if known.any() else [UNKNOWN] * 2
            rows.append([results.label(year), tier.name, *sizes, *total])
    header = ["Year", "Level", "Units", "With a count", "Median km²", f"Sum ({results.unit})"]
    return Table(f"Counts of {results.variable} by level", [*header, "Kept"], rows, labels=2)


def change_section(results: Results, writer: FigureWriter) -> Section | None:
    if len(years := results.years) < 2:
        return None
    label = results.label
    totals = [results.maps.zones(year).count.sum() for year in years]
    rows = [[label(years[0]), number(totals[0]), UNKNOWN, UNKNOWN]] + [
        [label(year), number(total), signed(total - before), relative_change(before, total)]
        for year, before, total in zip(years[1:], totals, totals[1:], strict=False)
    ]
    earlier = [grid_map(results, writer, year) for year in years[:-1]]
    return Section(
        "change",
        "Change",
        [
            f"From {label(years[0])} to {label(years[-1])} the {results.variable} went from "
            f"{number(totals[0])} to {number(totals[-1])} {results.unit}. Change within a census "
            "unit is estimated: it is the difference of two models, and shows new settlement only "
            "if a covariate does.",
            Gallery([earlier[0], _change_map(results, writer, years[0], years[-1])]),
            Table(
                f"{sentence_case(results.variable)} by year",
                ["Year", f"Total ({results.unit})", f"Change ({results.unit})", "Change"],
                rows,
            ),
        ],
    )


def _change_map(results: Results, writer: FigureWriter, first: int, last: int) -> Picture:
    """In the coarsest cells, where the noise of two fits matters least."""
    size = max(results.maps.size, results.grid.resolutions[0])
    before, after = (results.maps.densities(year, size) for year in (first, last))
    difference = after.values - before.values
    # Below this it is the rounding of the grids.
    difference[np.abs(difference) < 1e-6 * after.values] = 0
    scale = diverging_scale(f"change in {results.unit} per km²", steps_for(difference), "RdBu_r")
    return writer.write(
        map_of_cells(results.maps, last, CellValues(after.frame, difference), scale),
        f"change-{first}-{last}",
        f"Change in {results.variable}, {results.label(first)} to {results.label(last)}",
        f"Estimated by {results.published} in cells of {length(size)}",
        f"Red cells gained {results.unit} and blue cells lost them.",
    )


@dataclass(frozen=True)
class _Group:
    breakdown: str
    name: str
    shares: Floats
    """Per zone."""
    total: float


def breakdowns_section(results: Results, writer: FigureWriter) -> Section | None:
    by_year = {year: groups for year in results.years if (groups := list(_groups(results, year)))}
    if not by_year:
        return None
    last = max(by_year)
    first_of_each = {group.breakdown: group for group in reversed(by_year[last])}
    # The first band is the total.
    bands = [
        (band, group)
        for band, group in enumerate(by_year[last], 2)
        if group is first_of_each[group.breakdown]
    ]
    table = _totals(results, by_year)
    return Section(
        "breakdowns",
        "Groups",
        [
            "Every grid has a band per group, and the groups of each breakdown add up to the "
            f"{results.variable}. A group's share is known only per census unit: the bands do not "
            "know which parts of a unit have more of a group than others.",
            table if len(table.rows) <= _MAX_OPEN_ROWS else Collapsible("Totals by group", [table]),
            Gallery([_group_map(results, writer, last, *each) for each in bands[:_MAX_MAPS]]),
        ],
    )


def _groups(results: Results, year: int) -> Iterator[_Group]:
    census = results.censuses[year].counts
    for breakdown in census.breakdowns:
        zones = census.known_counts().training
        by_group = census.kept_shares(breakdown)[zones.first_units].T
        for name, shares in zip(breakdown.groups, by_group, strict=True):
            yield _Group(breakdown.name, name, shares, float(zones.count @ shares))


def _totals(results: Results, by_year: dict[int, list[_Group]]) -> Table:
    cells: dict[tuple[str, str], dict[int, list[str]]] = {}
    for year, groups in by_year.items():
        for group in groups:
            whole = sum(each.total for each in groups if each.breakdown == group.breakdown)
            figures = [number(group.total), percent(100 * group.total / (whole or np.nan))]
            cells.setdefault((group.breakdown, group.name), {})[year] = figures
    rows = [
        [*labels, *(text for year in by_year for text in of_group.get(year, [UNKNOWN] * 2))]
        for labels, of_group in cells.items()
    ]
    header = [text for y in by_year for text in (results.label(y) or "Total", "Share")]
    caption = f"{sentence_case(results.variable)} by group ({results.unit})"
    return Table(caption, ["Breakdown", "Group", *header], rows, labels=2)


def _group_map(
    results: Results, writer: FigureWriter, year: int, band: int, group: _Group
) -> Picture:
    empty = results.maps.zones(year).count == 0
    name, shares = shortened(f"{group.breakdown}: {group.name}", 60), 100 * group.shares
    title = f"% of the unit's {results.variable}"
    scale = even_scale(title, shares[~empty], "empty" if empty.any() else None)
    return writer.write(
        map_of_zones(results.maps, year, shares, empty, scale),
        f"share-band{band}",
        f"Share of “{name}”{results.when(year)}",
        "By census unit",
        "The share is the same throughout a unit, so there is no finer map of it.",
    )
