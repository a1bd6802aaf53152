"""The tidy tables of a study."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from censusgrid.io.csv_files import Table, labelled, rounded, with_kinds

# The Snakefile reads the tables' names here.
if TYPE_CHECKING:
    from censusgrid.core.scores import Score
    from censusgrid.methods.findings import Diagnosis, Findings
    from censusgrid.outputs.totals import Total

_MEASURES = ["n", "mae", "rmse", "pct_rmse", "r", "r2", "pct_misplaced"]
_FIT_SCORES = ["train_r2", "test_r2", "oob_r2"]
_LEARNER_SCORES = ["pct_mre", "rmse", "r2", "coefficient"]
_GAIN: dict[str, Any] = {"rounds": 30, "max_depth": 4, "eta": 0.2, "max_bin": 64}
_FIT_SETTINGS = ["trees", "split_size", "bandwidth"]


@dataclass(frozen=True)
class Gathered:
    """What the steps of a run have found."""

    scores: "Sequence[Score]"
    totals: "Mapping[tuple[str, int], Sequence[Total]]"
    """By method and year."""
    findings: "Mapping[str, Sequence[Findings]]"
    """By method."""
    notes: Mapping[str, Sequence[str]]
    """By subject."""
    kinds: Mapping[int, str]
    """Whether each year is a census."""
    variable: Mapping[str, str]


TABLES: dict[str, Callable[[Gathered], Table]] = {}
"""Each is written to the results, and goes into the report and the bundle."""


def _table(
    dated: bool = False, of_the_variable: bool = True
) -> Callable[..., Callable[[Gathered], Table]]:
    """List a table under its function's name, with the columns that tables share."""

    def listed(rows_of: Callable[[Gathered], Table]) -> Callable[[Gathered], Table]:
        def table(found: Gathered) -> Table:
            rows = with_kinds(rows_of(found), found.kinds) if dated else rows_of(found)
            return labelled(rows, found.variable) if of_the_variable else rows

        TABLES[rows_of.__name__] = table
        return table

    return listed


@_table(dated=True)
def accuracy(found: Gathered) -> Table:
    names = ["method", "year", "resolution", "protocol", "against", "unit_km2"]
    yield [*names, *_MEASURES, "since", "change_error"]
    for each in found.scores:
        labels = [each.method, each.year, each.resolution, each.protocol, each.against]
        figures = map(rounded, [each.unit_km2, *(each.measures[name] for name in _MEASURES)])
        change = (
            [each.since, rounded(each.measures["change_error"])] if each.since else [None, None]
        )
        yield [*labels, *figures, *change]


@_table(dated=True)
def totals(found: Gathered) -> Table:
    yield ["method", "year", "level", "id", "census", "grid", "kept", "spread_by_area"]
    for (method, year), rows in found.totals.items():
        for row in rows:
            counts = row.census, row.grid
            yield [method, year, row.level, row.id, *counts, row.kept, row.spread_by_area]


@_table()
def importance(found: Gathered) -> Table:
    yield ["method", "year", "resolution", "covariate", "importance", "gain", "selected"]
    for method, year, step in _steps(found):
        for each in sorted(step.of_year(year).importances, key=lambda each: -each.percent):
            shares = rounded(each.percent), rounded(each.gain)
            yield [method, year, step.resolution, each.covariate, *shares, each.selected]


@_table()
def fits(found: Gathered) -> Table:
    yield ["method", "year", "resolution", "pooled", "rows", *_FIT_SCORES, *_FIT_SETTINGS]
    for method, year, step in _steps(found):
        fit = step.of_year(year)
        scores = [rounded(getattr(fit, name)) for name in _FIT_SCORES]
        settings = [fit.settings.get(name, "") for name in _FIT_SETTINGS]
        yield [method, year, step.resolution, len(fit.years) > 1, fit.rows, *scores, *settings]


@_table()
def learners(found: Gathered) -> Table:
    yield ["method", "year", "learner", "n", *_LEARNER_SCORES]
    for method, year, step in _steps(found):
        fit = step.of_year(year)
        for each in fit.learners:
            scores = [rounded(getattr(each, name)) for name in _LEARNER_SCORES]
            yield [method, year, each.learner, fit.rows, *scores]


@_table(of_the_variable=False)
def notes(found: Gathered) -> Table:
    yield ["subject", "note"]
    yield from ([subject, note] for subject, each in found.notes.items() for note in each)


def _steps(found: Gathered) -> "Iterator[tuple[str, int, Findings]]":
    for method, steps in found.findings.items():
        for step in steps:
            yield from ((method, year, step) for fit in step.diagnoses for year in fit.years)


def with_gain(findings: "Findings") -> "Findings":
    """Found here and not in a fit, so that a new XGBoost refits no other method."""
    return replace(findings, diagnoses=list(map(_with_gain, findings.diagnoses)))


def _with_gain(diagnosis: "Diagnosis") -> "Diagnosis":
    if diagnosis.ranked_on is None:
        return diagnosis
    # Imported only when needed, since it takes most of a second.
    from censusgrid.methods.boosting import BoostedTrees

    rows, target = diagnosis.ranked_on
    # XGBoost ignores gains below a fixed size, whatever the unit of the target.
    trees = BoostedTrees.train(rows, target / (target.std() or 1), seed=0, **_GAIN)
    return diagnosis.with_gain(trees.gain())
