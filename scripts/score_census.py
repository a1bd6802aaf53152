from censusgrid.assess.against_census import score_held_out, score_in_sample
from censusgrid.core.files import load, save
from censusgrid.workflow.job import Job, keyed, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    method, year = job.wildcards.method, int(job.wildcards.year)
    land, scores = land_of(job, year), []
    if job.params.folds:
        by_fold = [store_of(job, keyed("counts", fold)) for fold in job.params.folds]
        scores += score_held_out(method, year, land, load(job.input.folds), by_fold, job.threads)
    if counts := store_of(job, "counts"):
        zones = load(job.input.census).knowledge().training
        scores += score_in_sample(method, year, land, zones, counts, job.threads)
    save(scores, job.output[0])


run(main, globals())
