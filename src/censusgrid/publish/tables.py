"""The tidy tables of a study."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from censusgrid.assess.score import Score
from censusgrid.core.files import replacing
from censusgrid.correct.totals import Total
from censusgrid.fit.findings import Findings

Table = Iterator[Sequence[object]]
"""The header, then the rows."""

_MEASURES = ["n", "mae", "rmse", "pct_rmse", "r", "r2", "pct_misplaced"]
_FIT_SETTINGS = ["trees", "split_size", "bandwidth"]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


def accuracy(scores: Iterable[Score]) -> Table:
    yield ["method", "year", "resolution", "protocol", "against", "unit_km2", *_MEASURES]
    for each in scores:
        labels = [each.method, each.year, each.resolution, each.protocol, each.against]
        yield [*labels, _rounded(each.unit_km2), *(_rounded(each.measures[m]) for m in _MEASURES)]


def totals(by_grid: Mapping[tuple[str, int], Iterable[Total]]) -> Table:
    yield ["method", "year", "level", "id", "census", "grid", "kept", "spread_by_area"]
    for (method, year), rows in by_grid.items():
        for row in rows:
            yield [
                method,
                year,
                row.level,
                row.id,
                row.census,
                row.grid,
                row.kept,
                row.spread_by_area,
            ]


def importance(by_method: Mapping[str, Iterable[Findings]]) -> Table:
    yield ["method", "year", "resolution", "covariate", "importance", "selected"]
    for method, year, step in _steps(by_method):
        for each in sorted(step.of_year(year).importances, key=lambda each: -each.percent):
            yield [
                method,
                year,
                step.resolution,
                each.covariate,
                _rounded(each.percent),
                each.selected,
            ]


def fits(by_method: Mapping[str, Iterable[Findings]]) -> Table:
    yield ["method", "year", "resolution", "pooled", "rows", "train_r2", "test_r2", *_FIT_SETTINGS]
    for method, year, step in _steps(by_method):
        fit = step.of_year(year)
        scores = [_rounded(fit.train_r2), _rounded(fit.test_r2)]
        settings = [fit.settings.get(name, "") for name in _FIT_SETTINGS]
        yield [method, year, step.resolution, len(fit.years) > 1, fit.rows, *scores, *settings]


def notes(by_subject: Mapping[str, Iterable[str]]) -> Table:
    yield ["subject", "note"]
    yield from ([subject, note] for subject, each in by_subject.items() for note in each)


def write_csv(table: Table, path: str | Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in table)


def _steps(by_method: Mapping[str, Iterable[Findings]]) -> Iterator[tuple[str, int, Findings]]:
    for method, steps in by_method.items():
        for step in steps:
            yield from ((method, year, step) for fit in step.diagnoses for year in fit.years)


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.6g}")


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.13g}"
    if not isinstance(value, str):
        return value
    # The writer leaves a lone carriage return unquoted, where it would start a new row.
    text = value.replace("\r", "\n")
    # A spreadsheet would run such text as a formula.
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
