"""The tables that set a study beside other products."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from censusgrid.publish.csv_files import Table, rounded

if TYPE_CHECKING:
    from censusgrid.assess.comparison import Comparison

_MEASURES = ["mae", "rmse", "pct_rmse", "r", "r2", "pct_misplaced"]
_HIGHER_IS_BETTER = {"r", "r2"}
_LABELS = ["product", "product_year", "method", "year", "resolution"]


def comparison(comparisons: Iterable["Comparison"]) -> Table:
    figures = ["of_product", "of_method", "improvement", "pct_improvement"]
    yield [*_LABELS, "protocol", "against", "unit_km2", "n", "measure", *figures]
    for each in comparisons:
        for contest in each.contests:
            ours = contest.ours
            labels = [each.product, each.product_year, ours.method, ours.year, ours.resolution]
            labels += ["reference_blurred" if contest.blurred else ours.protocol, ours.against]
            for measure in _MEASURES:
                gain = _gain(measure, contest.theirs[measure], ours.measures[measure])
                units = rounded(ours.unit_km2), ours.measures["n"]
                yield [*labels, *units, measure, *map(rounded, gain)]


def agreement(comparisons: Iterable["Comparison"]) -> Table:
    yield [*_LABELS, "rescaled", "grid_total", "product_total", "n", *_MEASURES]
    for each in comparisons:
        for row in each.agreements:
            labels = [each.product, each.product_year, each.method, each.year, row.resolution]
            measures = (rounded(row.measures[name]) for name in ["n", *_MEASURES])
            totals = round(row.grid_total, 3), round(row.product_total, 3)
            yield [*labels, row.rescaled, *totals, *measures]


def _gain(measure: str, theirs: float, ours: float) -> tuple[float, ...]:
    if measure in _HIGHER_IS_BETTER:
        return theirs, ours, ours - theirs, math.nan
    return theirs, ours, theirs - ours, 100 * (1 - ours / theirs) if theirs > 0 else math.nan
