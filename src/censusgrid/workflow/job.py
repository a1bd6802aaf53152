"""Run a rule's script: log what happens, and fail in a few plain lines."""

import gc
import logging
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from censusgrid.errors import NO_SPACE, BrokenPromiseError, InputError, lacks_space
from censusgrid.workflow import tenancy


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
    tenancy.join()
    # GDAL would otherwise take a twentieth of the machine's memory for blocks.
    os.environ.setdefault("GDAL_CACHEMAX", "256")
    label = " ".join([job.rule, *(each for each in job.wildcards if each != "all")])
    progress = logging.StreamHandler()
    progress.setFormatter(logging.Formatter(f"        {label}: %(message)s"))
    logger = logging.getLogger("censusgrid")
    logger.addHandler(progress)
    logger.setLevel(logging.INFO)
    logger.propagate = False

    log = Path(job.log[0])
    try:
        # Ended from outside, a job still removes its drafts.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        log.write_bytes(b"")
        main(job)
        # Searching the imported libraries for garbage at exit would take longer than many jobs.
        gc.freeze()
        log.write_text(_usage(), encoding="utf-8")
    except (Exception, KeyboardInterrupt) as error:
        reason = _reason(error)
        try:
            log.write_text(f"{reason}\n", encoding="utf-8")
        except OSError:
            logger.error(reason)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _usage() -> str:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    return f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {megabytes:.0f} MB\n"


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "It was interrupted."
    if lacks_space(error):
        return NO_SPACE
    if isinstance(error, MemoryError):
        return "Memory ran out. Free some, or run with fewer `--cores`."
    if isinstance(error, InputError | BrokenPromiseError):
        return str(error)
    return "".join(traceback.format_exception(error))


def inputs_by(job: Job, kind: str, keys: Iterable[Any]) -> dict[Any, Any]:
    """The inputs that `keyed` named, by key."""
    return {key: job.input[keyed(kind, key)] for key in keys}


def keyed(kind: str, key: object) -> str:
    """The name of an input that a rule has once per year, method or the like."""
    return "_".join(map(str, [kind, *(key if isinstance(key, tuple) else [key])]))
