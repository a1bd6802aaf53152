"""The groups into which the counts are broken down."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.report.blocks import Collapsible, Gallery, Picture, Section, Table
from censusgrid.report.figure_writer import FigureWriter
from censusgrid.report.map_data import MapData
from censusgrid.report.maps import map_of_zones
from censusgrid.report.results import Results
from censusgrid.report.scales import even_scale
from censusgrid.report.words import UNKNOWN, number, percent, sentence_case, shortened

_MAX_MAPS = 4
_MAX_OPEN_ROWS = 24


@dataclass(frozen=True)
class _Group:
    breakdown: str
    name: str
    shares: Floats
    """Per zone."""
    total: float


def section(map_data: MapData, writer: FigureWriter) -> Section | None:
    results = map_data.results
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
            Gallery([_map(map_data, writer, last, *each) for each in bands[:_MAX_MAPS]]),
        ],
    )


def _groups(results: Results, year: int) -> Iterator[_Group]:
    census = results.censuses[year].counts
    for breakdown in census.breakdowns:
        zones = census.knowledge().training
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
    header = [text for y in by_year for text in (results.label(y) if y else "Total", "Share")]
    caption = f"{sentence_case(results.variable)} by group ({results.unit})"
    return Table(caption, ["Breakdown", "Group", *header], rows, labels=2)


def _map(map_data: MapData, writer: FigureWriter, year: int, band: int, group: _Group) -> Picture:
    results, empty = map_data.results, map_data.zones(year).count == 0
    name, shares = shortened(f"{group.breakdown}: {group.name}", 60), 100 * group.shares
    title = f"% of the unit's {results.variable}"
    scale = even_scale(title, shares[~empty], "empty" if empty.any() else None)
    return writer.write(
        map_of_zones(map_data, year, shares, empty, scale),
        f"share-band{band}",
        f"Share of “{name}”{results.when(year)}",
        "By census unit",
        "The share is the same throughout a unit, so there is no finer map of it.",
    )
