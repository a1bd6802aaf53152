"""One run per folder, and none of an earlier run's jobs or drafts beside it.

Snakemake's own lock outlasts a kill and lets a killed run's jobs live on, so the profile turns it
off. These locks end with their process, however it ends.
"""

import atexit
import fcntl
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from censusgrid import layout
from censusgrid.core.files import remove_drafts
from censusgrid.errors import NO_SPACE, InputError, lacks_space

_RUN_LOCK = ".snakemake/censusgrid.lock"
# It holds the current run's token, and every job holds a shared lock on it.
_JOBS_LOCK = ".snakemake/censusgrid.jobs"
# It stands in for both on a file system without locks, as on some clusters.
_RUNNING = ".snakemake/censusgrid.running"
_TOKEN = "CENSUSGRID_RUN"
_TOKEN_BYTES = 8
_WATCH_SECONDS = 0.2


@cache
def claim(folder: Path) -> None:
    try:
        (folder / _RUN_LOCK).parent.mkdir(parents=True, exist_ok=True)
        run = os.open(folder / _RUN_LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        if _lock(run, fcntl.LOCK_EX | fcntl.LOCK_NB):
            os.environ[_TOKEN] = _end_jobs(folder, "Waiting for the jobs of a killed run to stop.")
            atexit.register(_release, folder)
        else:
            (folder / _RUNNING).touch(exist_ok=False)
            atexit.register(unlock, folder)
            _remove_drafts(folder)
    except BlockingIOError:
        raise InputError(f"Another run is using {folder}. Wait for it to end.") from None
    except FileExistsError:
        raise InputError(
            f"Another run is using {folder}, or one was killed. "
            "If none is running, run this command with --unlock, and then without."
        ) from None
    except OSError as error:
        raise unwritable(folder, error) from None


def unwritable(folder: Path, error: OSError) -> InputError:
    reason = f"Cannot write to the folder {folder}: {error.strerror}."
    return InputError(NO_SPACE if lacks_space(error) else reason)


def dismiss_jobs(folder: Path) -> None:
    """They end within a moment, whatever they are doing."""
    with suppress(OSError), (folder / _JOBS_LOCK).open("r+b") as jobs:
        jobs.write(bytes(_TOKEN_BYTES))


def _release(folder: Path) -> None:
    with suppress(OSError):
        _end_jobs(folder)


def unlock(folder: Path) -> None:
    (folder / _RUNNING).unlink(missing_ok=True)


def join() -> None:
    """For a job: end as soon as its run does, or a later one claims the folder."""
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


def _end_jobs(folder: Path, notice: str = "") -> str:
    """Wait until they have gone, and remove their drafts. Returns the token for new ones."""
    token = os.urandom(_TOKEN_BYTES).hex()
    jobs = os.open(folder / _JOBS_LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        os.pwrite(jobs, token.encode(), 0)
        try:
            fcntl.flock(jobs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(notice, end="\n" * bool(notice), file=sys.stderr, flush=True)
            fcntl.flock(jobs, fcntl.LOCK_EX)
    finally:
        os.close(jobs)
    _remove_drafts(folder)
    return token


def _remove_drafts(folder: Path) -> None:
    for part in (layout.RESULTS, layout.WORK):
        remove_drafts(folder / part)


def _lock(descriptor: int, how: int) -> bool:
    """False on a file system without locks."""
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True
