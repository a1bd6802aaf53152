from itertools import product

from censusgrid.assess.residuals import Places, Residuals
from censusgrid.core.files import load
from censusgrid.publish import residual_tables
from censusgrid.publish.csv_files import labelled, write_csv
from censusgrid.workflow.job import Job, inputs_by, keyed, run
from censusgrid.workflow.loading import land_of, store_of


def main(job: Job) -> None:
    censuses = inputs_by(job, "census", job.params.years)
    places = {year: Places.of(land_of(job, year), load(path)) for year, path in censuses.items()}
    by_model = {}
    for method, year in product(job.params.methods, places):
        found = Residuals.of(method, places[year], store_of(job, keyed("sums", (method, year))))
        by_model[method, year] = found, *found.moran(job.params.seed)
    variable = job.params.variable
    write_csv(labelled(residual_tables.moran(by_model), variable), job.output.moran)
    write_csv(labelled(residual_tables.residuals(by_model), variable), job.output.residuals)


run(main, globals())
