from pathlib import Path

from censusgrid.demo.city import write_city
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    write_city(Path(job.output[0]).parent)


run(main, globals())
