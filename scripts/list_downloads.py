from censusgrid.publish.csv_files import write_csv
from censusgrid.retrieve.provenance import tabulate
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    write_csv(tabulate(job.input, job.params.licences), job.output[0])


run(main, globals())
