from pathlib import Path

from pydantic import TypeAdapter

from censusgrid.assess.comparison import Ours, compare
from censusgrid.assess.product import Product
from censusgrid.config.assessment import Reference
from censusgrid.core.files import load, save
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import grids_of, knowledge_of, land_of, store_of


def main(job: Job) -> None:
    name, year = job.wildcards.name, int(job.wildcards.year)
    land = land_of(job, year)
    ours = Ours(
        year,
        knowledge_of(job, year).control,
        grids_of(job, land.grid),
        load(job.input.folds[0]) if job.input.folds else None,
        [score for path in job.input.scores for score in load(path)],
    )
    references: dict[str, Reference] = {
        key: TypeAdapter(Reference).validate_json(each)
        for key, each in job.params.references.items()
    }
    comparison, notes = compare(
        name,
        job.params.product_year,
        Product(land, store_of(job, "product")),
        ours,
        references,
        Path(job.output.differences),
        job.params.tags,
        job.threads,
    )
    save(comparison, job.output.comparison)
    save(notes, job.output.notes)


run(main, globals())
