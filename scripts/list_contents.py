from censusgrid.publish.contents import Contents
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    Contents(**job.params.contents).save(job.output[0])


run(main, globals())
