from pathlib import Path

import numpy as np

from censusgrid.core.files import load
from censusgrid.core.grid import Grid
from censusgrid.retrieve.area import Area
from censusgrid.retrieve.cache import Cache
from censusgrid.retrieve.extracts import fetch_extract
from censusgrid.workflow.job import Job, run


def main(job: Job) -> None:
    units = np.concatenate([load(path).shapes for path in job.input.polygons])
    area = Area.of(Grid.load(job.input.grid), units)
    fetch_extract(job.params.order, area, Path(job.output[0]), Cache.from_environment())


run(main, globals())
