from censusgrid.census.interpolation import interpolate
from censusgrid.config.timeline import Estimate
from censusgrid.core.files import load, save
from censusgrid.workflow.job import Job, inputs_by, keyed, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    estimate, carried = Estimate(**job.params.estimate), None
    censuses = {year: load(at) for year, at in inputs_by(job, "census", estimate.censuses).items()}
    if counts := store_of(job, "counts"):
        from censusgrid.correct.carry import Territory, carry

        source, target = (
            Territory(
                year, censuses[year], load(job.input[keyed("polygons", year)]), land_of(job, year)
            )
            for year in (estimate.other, estimate.base)
        )
        carried = carry(source, counts, target, job.threads)
    census = interpolate(estimate, censuses[estimate.base], censuses[estimate.other], carried)
    save(census, job.output.census)
    save(census.knowledge(), job.output.knowledge)


run(main, globals())
