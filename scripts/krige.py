from censusgrid.core.files import load, save
from censusgrid.core.store import write_store
from censusgrid.krige.residuals import add_residuals
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import knowledge_of, land_of, store_of, windows_of


def main(job: Job) -> None:
    year = int(job.wildcards.year)
    land = land_of(job, year)
    densities = add_residuals(
        land,
        knowledge_of(job, year),
        store_of(job, "trend"),
        load(job.input.findings).zone_residuals.get(year),
        int(job.wildcards.resolution),
        windows_of(job, land.grid),
    )
    write_store(densities, job.output.densities, job.threads)
    save(densities.variogram, job.output.variogram)


run(main, globals())
