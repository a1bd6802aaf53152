from itertools import product

from censusgrid.assess.grouping import assign_folds
from censusgrid.core.files import load, save
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    years, polygons = job.params.years, {path: load(path) for path in set(job.input.polygons)}
    folds = assign_folds(
        {year: load(path) for year, path in zip(years, job.input.censuses, strict=True)},
        {year: polygons[path] for year, path in zip(years, job.input.polygons, strict=True)},
        job.params.folds,
        job.params.seed,
    )
    for year, path in zip(years, job.output.folds, strict=True):
        save(folds[year], path)
    hidden = product(years, range(job.params.folds))
    for (year, fold), path in zip(hidden, job.output.knowledge, strict=True):
        save(folds[year].knowledge_without(fold), path)


run(main, globals())
