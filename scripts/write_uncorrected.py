from censusgrid.assess.residuals import count_scale
from censusgrid.fit.weights import habitable_count
from censusgrid.publish.model_rasters import write_uncorrected
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import knowledge_of, land_of, store_of


def main(job: Job) -> None:
    method, year, trend = job.wildcards.method, job.wildcards.year, store_of(job, "trend")
    land = land_of(job, year)
    scale = count_scale(method, habitable_count(knowledge_of(job, year).training, land), trend)
    tags = {"method": method, "year": year, **job.params.tags}
    write_uncorrected(land, trend, scale, job.output[0], tags, job.threads)


run(main, globals())
