"""The tidy tables of a study."""

from collections.abc import Iterable, Iterator, Mapping

from censusgrid.assess.score import Score
from censusgrid.correct.totals import Total
from censusgrid.fit.findings import Findings
from censusgrid.publish.csv_files import Table, rounded

_MEASURES = ["n", "mae", "rmse", "pct_rmse", "r", "r2", "pct_misplaced"]
_FIT_SCORES = ["train_r2", "test_r2", "oob_r2"]
_LEARNER_SCORES = ["pct_mre", "rmse", "r2", "coefficient"]
_FIT_SETTINGS = ["trees", "split_size", "bandwidth"]


def accuracy(scores: Iterable[Score]) -> Table:
    yield ["method", "year", "resolution", "protocol", "against", "unit_km2", *_MEASURES]
    for each in scores:
        labels = [each.method, each.year, each.resolution, each.protocol, each.against]
        yield [*labels, rounded(each.unit_km2), *(rounded(each.measures[m]) for m in _MEASURES)]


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
    yield ["method", "year", "resolution", "covariate", "importance", "gain", "selected"]
    for method, year, step in _steps(by_method):
        for each in sorted(step.of_year(year).importances, key=lambda each: -each.percent):
            yield [
                method,
                year,
                step.resolution,
                each.covariate,
                rounded(each.percent),
                rounded(each.gain),
                each.selected,
            ]


def fits(by_method: Mapping[str, Iterable[Findings]]) -> Table:
    yield ["method", "year", "resolution", "pooled", "rows", *_FIT_SCORES, *_FIT_SETTINGS]
    for method, year, step in _steps(by_method):
        fit = step.of_year(year)
        scores = [rounded(getattr(fit, name)) for name in _FIT_SCORES]
        settings = [fit.settings.get(name, "") for name in _FIT_SETTINGS]
        yield [method, year, step.resolution, len(fit.years) > 1, fit.rows, *scores, *settings]


def learners(by_method: Mapping[str, Iterable[Findings]]) -> Table:
    yield ["method", "year", "learner", "n", *_LEARNER_SCORES]
    for method, year, step in _steps(by_method):
        fit = step.of_year(year)
        for each in fit.learners:
            scores = [rounded(getattr(each, name)) for name in _LEARNER_SCORES]
            yield [method, year, each.learner, fit.rows, *scores]


def notes(by_subject: Mapping[str, Iterable[str]]) -> Table:
    yield ["subject", "note"]
    yield from ([subject, note] for subject, each in by_subject.items() for note in each)


def _steps(by_method: Mapping[str, Iterable[Findings]]) -> Iterator[tuple[str, int, Findings]]:
    for method, steps in by_method.items():
        for step in steps:
            yield from ((method, year, step) for fit in step.diagnoses for year in fit.years)
