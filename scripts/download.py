from pathlib import Path

from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.downloads import fetch_download
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    fetch_download(job.params.order, Path(job.output[0]), Cache.from_environment())


run(main, globals())
