"""Run a rule's script: log what happens, and fail in a few plain lines."""

import gc
import logging
import os
import resource
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from censusgrid.errors import BrokenPromiseError, InputError


class Job(Protocol):
    """The `snakemake` object of a script."""

    input: Any
    output: Any
    params: Any
    wildcards: Any
    log: Any
    threads: int
    rule: str


def run(main: Callable[[Job], None], script_globals: Mapping[str, Any]) -> None:
    job: Job = script_globals["snakemake"]
    # GDAL would otherwise take a twentieth of the machine's memory for blocks.
    os.environ.setdefault("GDAL_CACHEMAX", "256")
    label = " ".join([job.rule, *(each for each in job.wildcards if each != "all")])
    progress = logging.StreamHandler()
    progress.setFormatter(logging.Formatter(f"        {label}: %(message)s"))
    logger = logging.getLogger("censusgrid")
    logger.addHandler(progress)
    logger.setLevel(logging.INFO)
    logger.propagate = False

    with Path(job.log[0]).open("w", encoding="utf-8") as log:
        try:
            main(job)
        except (InputError, BrokenPromiseError) as error:
            print(error, file=log)
            sys.exit(1)
        except KeyboardInterrupt:
            print("It was interrupted.", file=log)
            sys.exit(1)
        except Exception:
            traceback.print_exc(file=log)
            sys.exit(1)
        # Searching the imported libraries for garbage at exit would take longer than many jobs.
        gc.freeze()
        usage = resource.getrusage(resource.RUSAGE_SELF)
        megabytes = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
        print(f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {megabytes:.0f} MB", file=log)


def inputs_by(job: Job, kind: str, keys: Iterable[Any]) -> dict[Any, Any]:
    """The inputs that `keyed` named, by key."""
    return {key: job.input[keyed(kind, key)] for key in keys}


def keyed(kind: str, key: object) -> str:
    """The name of an input that a rule has once per year, method or the like."""
    return "_".join(map(str, [kind, *(key if isinstance(key, tuple) else [key])]))
