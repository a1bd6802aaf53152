from censusgrid.core.files import load
from censusgrid.publish.csv_files import labelled, with_kinds, write_csv
from censusgrid.publish.groups import groups
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    kinds = job.params.kinds
    years = zip(kinds, map(load, job.input.censuses), map(load, job.input.totals), strict=True)
    table = with_kinds(groups(job.params.method, years), kinds)
    write_csv(labelled(table, job.params.variable), job.output[0])


run(main, globals())
