from censusgrid.retrieve.provenance import tabulate
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    tabulate(job.input, job.params.licences, job.output[0])


run(main, globals())
