"""Run one step in a process of its own: read its needs, write its files, and fail plainly."""

import gc
import logging
import os
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from censusgrid import layout
from censusgrid.core.files import adding_to, load, save
from censusgrid.core.grid import Grid
from censusgrid.errors import NO_SPACE, BrokenPromiseError, InputError, lacks_space, listing
from censusgrid.steps.graph import OwnFile, files_in, resolved
from censusgrid.workflow import lock
from censusgrid.workflow.receipts import Receipts, Work


def run(work: Work, threads: int, log: Path) -> None:
    """The log gets the reason for a failure, or else the time and memory used."""
    # A handler would have to wait for GDAL to return. The run removes the drafts.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    lock.join()
    # GDAL would otherwise take a twentieth of the machine's memory for blocks.
    os.environ.setdefault("GDAL_CACHEMAX", "256")
    logger = _progress_logger(work)
    try:
        log.write_bytes(b"")
        carry_out(work, threads)
        log.write_text(_usage(), encoding="utf-8")
    except Exception as error:
        reason = _reason(error)
        try:
            log.write_text(f"{reason}\n", encoding="utf-8")
        except OSError:
            logger.error(reason)
        sys.exit(1)
    # Searching the imported libraries for garbage at exit would take longer than many jobs.
    gc.freeze()


def carry_out(work: Work, threads: int = 1) -> None:
    receipts, job = Receipts(work.folder), _JobOnDisk(work, threads)
    earlier, made_from = receipts.of(work.step), receipts.made_from(work)
    work.step.run(job, **needs_of(work))
    if receipts.made_from(work) != made_from:
        own = [each.path for each in files_in(work.needs) if isinstance(each, OwnFile)]
        raise InputError(f"{listing(own, 3)} changed while it was being read. Run again.")
    for name, checksum in earlier.added.items() if earlier else []:
        if name not in job.added and receipts.checksum(work.folder / name) == checksum:
            (work.folder / name).unlink()
    receipts.write(work, made_from, job.added)


def needs_of(work: Work) -> dict[str, Any]:
    read = cache(lambda path: _read(work.folder, path))
    return dict(resolved(work.needs, lambda output: read(output.path)))


def _read(folder: Path, path: str) -> Any:
    if path == layout.GRID:
        return Grid.load(folder / path)
    if path.endswith(layout.VALUE):
        return load(folder / path)
    if path.endswith(layout.WINDOWS):
        from censusgrid.core.store import open_store

        return open_store([folder / path])
    return folder / path


@dataclass
class _JobOnDisk:
    work: Work
    threads: int
    added: list[str] = field(default_factory=list)
    in_memory: bool = False

    def path(self, pattern: str, **values: object) -> Path:
        return self.work.folder / self.work.step.output(pattern, **values).path

    def keep(self, pattern: str, value: Any, **values: object) -> Any:
        path = self.path(pattern, **values)
        if pattern.endswith(layout.WINDOWS):
            from censusgrid.core.store import open_store, write_store

            write_store(value, path, self.threads)
            return open_store([path])
        (Grid.save if pattern == layout.GRID else save)(value, path)
        return value

    @contextmanager
    def adding_to(self, folder: str, listed: str) -> Iterator[Path]:
        # Snakemake would empty a folder that it knew as an output.
        files: list[Path] = []
        with adding_to(self.path(folder), files) as draft:
            yield draft
        self.added += [file.relative_to(self.work.folder).as_posix() for file in files]
        self.keep(listed, files)


def _progress_logger(work: Work) -> logging.Logger:
    values = (str(each) for each in vars(work.step).values() if each != layout.EVERY)
    label = " ".join([work.step.rule(), *values])
    progress = logging.StreamHandler()
    progress.setFormatter(logging.Formatter(f"        {label}: %(message)s"))
    logger = logging.getLogger("censusgrid")
    logger.addHandler(progress)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return logger


def _usage() -> str:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    megabytes = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    return f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {megabytes:.0f} MB\n"


def _reason(error: Exception) -> str:
    if lacks_space(error):
        return NO_SPACE
    if isinstance(error, MemoryError):
        return "Memory ran out. Free some, or run with fewer `--cores`."
    if isinstance(error, InputError | BrokenPromiseError):
        return str(error)
    if isinstance(error, PermissionError):
        return f"Cannot use {error.filename}: {error.strerror}."
    return "".join(traceback.format_exception(error))
