from censusgrid.core.files import load
from censusgrid.publish.comparison_tables import agreement, comparison
from censusgrid.publish.csv_files import labelled, with_kinds, write_csv
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    comparisons = list(map(load, job.input))
    for name, rows_of in {"comparison": comparison, "agreement": agreement}.items():
        table = with_kinds(rows_of(comparisons), job.params.kinds)
        write_csv(labelled(table, job.params.variable), job.output[name])


run(main, globals())
