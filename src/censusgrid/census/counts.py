"""One year's count tables, joined to its units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from censusgrid.census.hierarchy import Hierarchy
from censusgrid.census.reconcile import reconcile
from censusgrid.census.tables import read_counts
from censusgrid.census.zones import YearCounts
from censusgrid.config.census import Census
from censusgrid.config.counts import Counts
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats


def counts_by_id(
    spec: Counts, year: int, ids: list[str], rows: pd.DataFrame, id_columns: Sequence[str]
) -> tuple[Floats, list[str]]:
    """Counts in the order of `ids`, NaN where unknown, and notes on how they were read."""
    table = read_counts(spec, year, ids, rows, id_columns)
    return np.array([table.counts.get(each, np.nan) for each in ids], float), table.notes


def read_year(
    census: Census, year: int, hierarchy: Hierarchy, rows: pd.DataFrame, control: str | None = None
) -> YearCounts:
    """`rows` are the attributes of the boundaries, which may hold counts themselves."""
    counts, notes = [], []
    for level, tier in zip(census.levels, hierarchy.tiers, strict=True):
        values = np.full(len(tier.ids), np.nan)
        if spec := level.counts_in(year):
            values, remarks = counts_by_id(spec, year, tier.ids, rows, undated(level.at(year).id))
            notes += remarks
        counts.append(values)
    result = reconcile(hierarchy, counts, year, control, census.mismatch)
    result.notes.extend(notes)
    return result
