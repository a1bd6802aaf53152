from pathlib import Path

from censusgrid.bundle.archive import write_archive
from censusgrid.bundle.members import members_of
from censusgrid.workflow.job import Job, run
from censusgrid.workflow.paths import RESULTS


def main(job: Job) -> None:
    members = members_of(Path(RESULTS), job.input, job.params.settings, job.params.simulated)
    write_archive(members, job.output[0])


run(main, globals())
