"""The groups of one level in one year, read from its columns or rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from censusgrid.census.tables import read_counts, read_tables
from censusgrid.config.breakdowns import Breakdown
from censusgrid.config.fields import undated
from censusgrid.core.arrays import Floats


def read_groups(
    spec: Breakdown, year: int, ids: list[str], rows: pd.DataFrame, level_id: Sequence[str]
) -> tuple[Floats, list[str]]:
    """A row per id and a column per group, NaN where unknown, and notes on the first group."""
    by, groups = undated(spec.by), spec.columns(year)

    def reading(part: str) -> Breakdown:
        return spec.model_copy(
            update={"where": spec.where | {by: [part]}} if by else {"value": part}
        )

    parts = [part for each in groups.values() for part in each]
    id_columns = undated(spec.id) if spec.id else level_id
    tables = read_tables(reading(parts[0]), id_columns, rows, further=[] if by else parts)
    counts, notes = np.zeros((len(ids), len(groups))), []
    for index, group in enumerate(groups.values()):
        for part in group:
            table = read_counts(reading(part), year, ids, rows, level_id, tables)
            counts[:, index] += [table.counts.get(each, np.nan) for each in ids]
            notes.append(table.notes)
    return counts, notes[0]
