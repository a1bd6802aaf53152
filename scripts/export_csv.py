from censusgrid.publish.exports.csv_copy import write_csv_copy
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    write_csv_copy(job.input[0], job.output[0])


run(main, globals())
