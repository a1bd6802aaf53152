"""`censusgrid run`: start the shipped workflow in a study's folder."""

import gc
import hashlib
import io
import json
import logging
import os
import signal
import sys
import tempfile
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from types import FrameType

from platformdirs import user_cache_path

from censusgrid import layout
from censusgrid.core.files import replacing
from censusgrid.errors import NO_SPACE, InputError, lacks_space
from censusgrid.workflow import lock

_CLEAN_UP_SECONDS = 30
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def launch(config: Path | None, folder: Path, flags: list[str]) -> None:
    """Run Snakemake in this process, which it ends."""
    # Imports make no garbage worth collecting, and looking for it is a fifth of the start-up.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    folder = folder.resolve()
    # Jobs run in the study's folder, but the user means a path from this one.
    for name in ("CENSUSGRID_CACHE", "CENSUSGRID_MIRROR"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())
    flags = [
        _profile(flag) if before == "--profile" else flag
        for before, flag in zip(["", *flags], flags, strict=False)
    ]
    flags += ["--snakefile", layout.snakefile()]
    flags += ["--workflow-profile", str(layout.shipped("profiles") / "default")]
    flags += ["--directory", str(folder)]
    given = _parsed(flags)[1]
    if not (given.dryrun or given.unlock):
        lock.claim(folder)
    _find_room_for_caches(folder)
    if config is not None:
        flags += ["--configfile", str(_naming(config, folder)), *map(str, given.configfile or [])]
    # On a cluster, `--cores all` would cap the whole run at the cores of the login node.
    is_local = not (given.profile or given.executor)
    flags += ["--cores", "all"] if is_local and not (given.cores or given.jobs) else []
    own_account = given.dryrun, given.verbose, given.logger, given.lint, given.report, given.unlock
    if brief := not any(own_account) and given.quiet is None:
        flags += ["--logger", "censusgrid"]
        # On a full disk, each line for Snakemake's log file would add a traceback.
        logging.raiseExceptions = False
    logs = _log_times(folder)
    parser, arguments = _parsed(flags)
    if is_local:
        # Without a queue to spare, a limit on the rate of jobs would only hold up the exit.
        arguments.max_jobs_per_timespan = None
    try:
        with _interruptible(folder):
            succeeded = args_to_api(arguments, parser)
    except Exception as error:
        if lacks_space(error):
            raise InputError(NO_SPACE) from None
        print_exception(error)
        succeeded = False
    if succeeded and brief and _log_times(folder) == logs:
        _say_up_to_date(given, folder)
    sys.exit(0 if succeeded else 1)


def _find_room_for_caches(folder: Path) -> None:
    """Snakemake and matplotlib keep theirs in the home folder, which may be read-only."""
    try:
        tempfile.TemporaryFile(dir=user_cache_path("snakemake", ensure_exists=True)).close()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = str(folder / ".cache")
        os.environ.setdefault("MPLCONFIGDIR", str(folder / ".cache" / "matplotlib"))


def _naming(config: Path, folder: Path) -> Path:
    """A config that names the study's file, since Snakemake's older YAML cannot read all."""
    text = json.dumps({"study": str(config.absolute())})
    path = folder / ".snakemake" / f"study-{hashlib.sha256(text.encode()).hexdigest()[:12]}.json"
    try:
        with replacing(path) as draft:
            draft.write_text(text, encoding="ascii")
    except OSError as error:
        raise lock.unwritable(folder, error) from None
    return path


def _log_times(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in (folder / "logs").rglob("*.log")}


def _say_up_to_date(given: Namespace, folder: Path) -> None:
    from censusgrid.workflow.rules import show_summary

    print("Everything is up to date.", file=sys.stderr)
    if {"all", "tables"} & set(given.targets or ["all"]) and not (given.until or given.omit_from):
        show_summary(folder)


@contextmanager
def _interruptible(folder: Path) -> Iterator[None]:
    """Snakemake swallows Ctrl-C once it has stopped its jobs, and reports those as failed."""
    from snakemake.shell import shell

    interrupted = False

    def interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        logging.disable()
        lock.dismiss_jobs(folder)
        # Raised inside the logging queue, this would leave Snakemake's clean-up waiting for ever.
        modules = {each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame)}
        signal.signal(signal.SIGALRM, interrupt)
        signal.alarm(1 if "logging" in modules else _CLEAN_UP_SECONDS)
        if "logging" not in modules:
            raise KeyboardInterrupt

    # A run in the background of a script ignores the signal, and should go on doing so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
        # A job that is still importing would answer with a traceback, but to SIGTERM says nothing.
        # In its shell's background, it ignores Ctrl-C.
        shell.prefix("trap 'kill $! 2>/dev/null; wait; exit 130' INT;")
        shell.suffix("& wait $!")
    try:
        yield
    finally:
        if interrupted:
            raise KeyboardInterrupt


def _parsed(flags: list[str]) -> tuple[ArgumentParser, Namespace]:
    """Without the hundreds of lines of usage that Snakemake prints for a wrong flag."""
    from snakemake.cli import parse_args

    printed = io.StringIO()
    try:
        with redirect_stderr(printed):
            parser, given = parse_args(flags)
    except SystemExit as stop:
        if not stop.code:
            raise
        reason = printed.getvalue().strip().splitlines()[-1].split(": ", 2)[-1].rstrip(".")
        raise InputError(f"censusgrid run: {reason}. See `snakemake --help` for flags.") from None
    for target in given.targets or []:
        if target not in layout.TARGETS and "/" not in target and not _is_step(target):
            known = ", ".join(layout.TARGETS)
            raise InputError(f"There is no target '{target}'. The targets are {known}.")
    return parser, given


def _is_step(name: str) -> bool:
    from censusgrid.steps.targets import STEPS

    return any(step.rule() == name for step in STEPS)


def _profile(name: str) -> str:
    """A shipped profile goes by its name, unless the user has a folder of that name."""
    folder = layout.shipped("profiles") / name
    return str(folder) if folder.is_dir() and not Path(name).exists() else name
