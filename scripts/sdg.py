from dataclasses import fields

from censusgrid.assess.built_up import BuiltUp
from censusgrid.assess.common_land import MappedYear
from censusgrid.assess.land_use import Indicator
from censusgrid.config.sdg import Sdg
from censusgrid.core.files import load, save
from censusgrid.covariates.stack import Stack
from censusgrid.publish.sdg import SdgFiles, write_sdg
from censusgrid.workflow.job import Job, keyed, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    settings = Sdg.model_validate_json(job.params.sdg)
    indicator = Indicator(settings, job.params.period, job.params.built_period, job.params.kinds)

    def mapped(year: int) -> MappedYear:
        land, polygons = land_of(job, year), job.input[keyed("polygons", year)]
        built = BuiltUp(settings, Stack(job.input[keyed("built", year)]), land.grid)
        counts = store_of(job, keyed("counts", year))
        return MappedYear(land, counts, built, load(polygons[0]) if polygons else None)

    start, end = map(mapped, indicator.period)
    files = SdgFiles(*(job.output[field.name] for field in fields(SdgFiles)))
    labels = job.params.variable, job.params.tags
    notes = write_sdg(indicator, start, end, load(job.input.hierarchy), files, *labels, job.threads)
    save(notes, job.output.notes)


run(main, globals())
