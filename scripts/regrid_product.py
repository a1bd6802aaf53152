from censusgrid.assess.product_pieces import regrid_product
from censusgrid.config.comparison import ComparedProduct
from censusgrid.core.store import write_store
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.loading import land_of


def main(job: Job) -> None:
    spec = ComparedProduct.model_validate_json(job.params.product)
    write_store(regrid_product(spec, land_of(job, job.wildcards.year)), job.output[0], job.threads)


run(main, globals())
