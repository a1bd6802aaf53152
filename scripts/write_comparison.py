from censusgrid.core.files import load
from censusgrid.publish.comparison_tables import agreement, comparison
from censusgrid.publish.csv_files import labelled, write_csv
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    comparisons = list(map(load, job.input))
    write_csv(labelled(comparison(comparisons), job.params.variable), job.output.comparison)
    write_csv(labelled(agreement(comparisons), job.params.variable), job.output.agreement)


run(main, globals())
