from pathlib import Path

from censusgrid.demo.city import write_city
from censusgrid.errors import InputError, listing
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    write_city(Path(job.output[0]).parent)
    if absent := [Path(each).name for each in job.output if not Path(each).exists()]:
        raise InputError(f"The simulated city has no file {listing(absent)}.")


run(main, globals())
