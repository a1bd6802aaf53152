"""One run per folder, and none of an earlier run's jobs or drafts beside it."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from censusgrid.core.files import remove_drafts
from censusgrid.errors import InputError, listing

_RUN_LOCK = ".snakemake/censusgrid.lock"
# It holds the current run's token, and every job holds a shared lock on it.
_JOBS_LOCK = ".snakemake/censusgrid.jobs"
_SNAKEMAKE_LOCKS = ".snakemake/locks"
_TOKEN = "CENSUSGRID_RUN"
_TOKEN_BYTES = 8
_WATCH_SECONDS = 0.5


@cache
def claim(folder: Path) -> None:
    """Until this process ends, however it ends. Snakemake's own lock would outlast a kill."""
    try:
        (folder / _RUN_LOCK).parent.mkdir(parents=True, exist_ok=True)
        run, jobs = (
            os.open(folder / name, os.O_RDWR | os.O_CREAT, 0o666)
            for name in (_RUN_LOCK, _JOBS_LOCK)
        )
        # Where the file system has no locks, Snakemake's own is left to guard the folder.
        if not _lock(run, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return
        os.environ[_TOKEN] = os.urandom(_TOKEN_BYTES).hex()
        os.pwrite(jobs, os.environ[_TOKEN].encode(), 0)
    except BlockingIOError:
        raise InputError(f"Another run is using {folder}. Wait for it to end.") from None
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
    try:
        fcntl.flock(jobs, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print("Waiting for the jobs of a killed run to stop.", file=sys.stderr, flush=True)
        fcntl.flock(jobs, fcntl.LOCK_EX)
    os.close(jobs)
    if left_by_a_kill := list((folder / _SNAKEMAKE_LOCKS).glob("*.lock")):
        remove_drafts(folder / "results")
        remove_drafts(folder / "work")
        for lock in left_by_a_kill:
            lock.unlink()


def join() -> None:
    """For a job: end as soon as a later run claims the folder, which waits for that."""
    token = os.environ.get(_TOKEN)
    if token is None:
        return
    jobs = os.open(_JOBS_LOCK, os.O_RDONLY)
    _lock(jobs, fcntl.LOCK_SH)

    def end_if_superseded() -> None:
        if os.pread(jobs, len(token), 0) != token.encode():
            os._exit(1)

    def watch() -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            end_if_superseded()

    end_if_superseded()
    threading.Thread(target=watch, daemon=True).start()


def check_apart(inputs: Iterable[str], folder: Path) -> None:
    """Snakemake deletes a result before it makes it anew."""
    results = (folder / "results").resolve()
    if among := [path for path in inputs if Path(path).resolve().is_relative_to(results)]:
        raise InputError(
            f"{listing(among, 3)} lies among the results, which a run replaces. "
            "Copy it elsewhere, or run in another folder."
        )


def _lock(descriptor: int, how: int) -> bool:
    """False on a file system without locks, as on some clusters."""
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True
