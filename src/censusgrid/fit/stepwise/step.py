"""One step: rank the covariates on the coarse level, keep the best, fit, and test."""

from collections.abc import Callable

import numpy as np

from censusgrid.core.arrays import Floats
from censusgrid.core.scores import r_squared
from censusgrid.fit.findings import Diagnosis, Findings
from censusgrid.fit.stepwise.model import Columns, Plane, Regression, StepModel
from censusgrid.fit.stepwise.selection import Selector
from censusgrid.fit.stepwise.summaries import varying_columns
from censusgrid.fit.stepwise.training import cell_rows, shuffled_sample, zone_rows
from censusgrid.fit.task import Fit, Model, Task

Learn = Callable[[Floats, Floats], Regression]
Learner = Callable[[Selector, Floats, Floats], tuple[Learn, dict[str, float]]]
"""Settles a regression's settings on the rows, and returns it with them."""


def fit_step(task: Task, learner: Learner) -> Fit:
    pooled = task.previous is None and task.settings.pool_years
    models: dict[int, Model] = {}
    findings = Findings(task.resolution, [])
    for years in [list(task.years)] if pooled else [[year] for year in task.years]:
        model, diagnosis = _fit_years(task, years, learner)
        findings.diagnoses.append(diagnosis)
        for year in years:
            models[year] = model
            if task.previous is None:
                rows, density = zone_rows(task.years[year], model.columns)
                findings.zone_residuals[year] = density - model.regression.predict(rows)
    return Fit(models, findings)


def _fit_years(task: Task, years: list[int], learner: Learner) -> tuple[StepModel, Diagnosis]:
    evidence, stored = [task.years[year] for year in years], task.settings.bandwidths()
    previous = task.previous
    bandwidths = [previous.of_year(years[0]).settings["bandwidth"]] if previous else stored
    columns = Columns(varying_columns([each.covariates for each in evidence], bandwidths), stored)

    parts = [
        cell_rows(each, columns, task) if previous else zone_rows(each, columns)
        for each in evidence
    ]
    rows, density = (np.concatenate(part) for part in zip(*parts, strict=True))
    rows, density = shuffled_sample(rows, density, task)

    step = evidence[0].land.grid.resolutions.index(task.resolution)
    selector = Selector(task.settings, step, task.seed, task.threads)
    selection = selector.covariates(
        rows, density, columns.chosen if len(rows) > 1 else [], bandwidths
    )
    rows = rows[:, selection.kept]
    learn, settings = learner(selector, rows, density) if selection.kept else (_mean, {})

    held_back = min(int(task.settings.test_share * len(rows)), max(len(rows) - 1, 0))
    test, train = slice(held_back), slice(held_back, None)
    trial = learn(rows[train], density[train])
    train_r2, test_r2 = (
        r_squared(trial.predict(rows[each]), density[each]) for each in (train, test)
    )
    kept = Columns([columns.chosen[at] for at in selection.kept], stored)
    settings |= {"bandwidth": selection.bandwidth}
    ranking = selection.importances, selection.ranked_on
    return (
        StepModel(task.resolution, kept, learn(rows, density)),
        Diagnosis(years, len(rows), train_r2, test_r2, settings, *ranking),
    )


def _mean(rows: Floats, density: Floats) -> Regression:
    return Plane(float(density.mean()) if len(density) else 0.0, np.zeros(rows.shape[1]))
