"""One year's count tables, joined to its units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from censusgrid.census.breakdowns import StatedGroups, reconcile_groups, totals_with_groups
from censusgrid.census.reconcile import reconcile
from censusgrid.census.zones import Hierarchy, YearCounts
from censusgrid.config.census import Census, Counts, LevelCounts
from censusgrid.core.arrays import Floats
from censusgrid.errors import InputError
from censusgrid.io.tables.counts import read_counts, read_groups


def counts_by_id(
    spec: Counts, year: int, ids: list[str], rows: pd.DataFrame, id_columns: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Counts in the order of `ids`, NaN where unknown, and notes on how they were read."""
    table = read_counts(spec, year, ids, rows, id_columns)
    return table.of(ids), table.notes


def read_year(
    census: Census, year: int, hierarchy: Hierarchy, rows: pd.DataFrame, control: str | None = None
) -> YearCounts:
    """`rows` are the attributes of the boundaries, which may hold counts themselves."""
    names = census.breakdowns(year)
    stated = [StatedGroups(name, groups, []) for name, groups in names.items()]
    counts, notes = [], []
    for level, tier in zip(census.levels, hierarchy.tiers, strict=True):
        values, groups = np.full(len(tier.ids), np.nan), {}
        if spec := level.counts_in(year):
            table = year, tier.ids, rows, level.at(year).id
            values, remarks = counts_by_id(spec, *table)
            notes += remarks
            groups = {name: _groups(spec, name, table, notes) for name in spec.breakdowns}
        counts.append(totals_with_groups(tier, values, groups, census.mismatch, notes))
        for each in stated:
            unknown = np.full((len(tier.ids), len(each.groups)), np.nan)
            each.counts.append(groups.get(each.name, unknown))
    result = reconcile(hierarchy, counts, year, control, census.mismatch)
    result.notes.extend(notes)
    result.breakdowns.extend(reconcile_groups(result, b, year, census.mismatch) for b in stated)
    return result


def _groups(
    spec: LevelCounts,
    name: str,
    table: tuple[int, list[str], pd.DataFrame, list[str]],
    notes: list[str],
) -> Floats:
    breakdown = spec.breakdowns[name]
    if shared := (breakdown.path, breakdown.sheet) == (spec.path, spec.sheet):
        # Reading the totals has accounted for the rows without a polygon.
        breakdown = breakdown.model_copy(update={"extra_rows": "skip"})
    try:
        counts, remarks = read_groups(breakdown, *table)
    except InputError as error:
        raise InputError(f"breakdowns.{name}: {error}") from None
    notes += [] if shared else [f"{name}: {remark}" for remark in remarks]
    if 0 < (gaps := np.isnan(counts).sum()) < counts.size:
        notes.append(f"{name}: {gaps:,} unknown cell(s) share what the known counts leave")
    return counts
