"""`groups.csv`: each group's count beside the grid's, for every unit of every level."""

import math
from collections.abc import Iterable

import numpy as np

from censusgrid.census.zones import YearCounts
from censusgrid.correct.totals import Total, group_sums
from censusgrid.publish.csv_files import Table


def groups(method: str, years: Iterable[tuple[int, YearCounts, list[Total]]]) -> Table:
    yield ["method", "year", "breakdown", "group", "level", "id", "census", "grid", "kept"]
    for year, census, totals in years:
        per_unit = np.array([total.grid for total in totals[-census.hierarchy.units :]])
        for breakdown, group, depth, stated, summed in group_sums(census, per_unit):
            tier = census.hierarchy.tiers[depth]
            for member, count, grid in zip(tier.ids, stated.tolist(), summed.tolist(), strict=True):
                kept = depth < census.kept_tiers and not math.isnan(count)
                yield [method, year, breakdown, group, tier.name, member, count, grid, kept]
