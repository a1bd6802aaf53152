"""Start the shipped workflow in a study's folder."""

import gc
import io
import logging
import os
import re
import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from urllib.parse import quote

from censusgrid.errors import NO_SPACE, InputError, lacks_space
from censusgrid.workflow import tenancy
from censusgrid.workflow.lean import hide_pandas
from censusgrid.layout import CONFIG_KEY, shipped

_CLEAN_UP_SECONDS = 30
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_TARGETS_WITH_SUMMARY = {"all", "tables"}
# On a cluster, `--cores all` would cap the whole run at the cores of the login node.
_CORE_FLAGS = {"--cores", "-j", "--jobs", "--profile", "-e", "--executor"}


def launch(config: Path | None, folder: Path, flags: list[str]) -> None:
    """Run Snakemake in this process, which it ends."""
    # Imports make no garbage worth collecting, and looking for it is a fifth of the start-up.
    gc.disable()
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception

    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()

    flags = [
        _profile(flag) if before == "--profile" else flag
        for before, flag in zip(["", *flags], flags, strict=False)
    ]
    flags += ["--snakefile", str(shipped("workflow") / "Snakefile")]
    flags += ["--workflow-profile", str(shipped("profiles") / "default")]
    flags += ["--directory", str(folder.absolute())]
    given = {flag.partition("=")[0].rstrip("0123456789") for flag in flags}
    if not _CORE_FLAGS & given:
        flags += ["--cores", "all"]
    # Jobs run in the study's folder, but the user means a path from this one.
    for name in ("CENSUSGRID_CACHE", "CENSUSGRID_MIRROR"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())
    try:
        parser, arguments = _parsed(flags)
        if config is not None:
            # As a `--configfile` Snakemake would read it too: slowly, and by an older YAML.
            entry = f"{CONFIG_KEY}={quote(bytes(config.absolute()))}"
            arguments.config = [*(arguments.config or []), entry]
        _choose_logger(arguments)
        hide_pandas()
        if not arguments.dryrun:
            tenancy.claim(folder.resolve())
        with _interruptible():
            sys.exit(0 if args_to_api(arguments, parser) else 1)
    except InputError:
        raise
    except Exception as error:
        if lacks_space(error):
            raise InputError(NO_SPACE) from None
        print_exception(error)
        sys.exit(1)
    finally:
        # The scheduler leaves wake-up calls behind, which would hold up the exit by over a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Snakemake swallows Ctrl-C once it has stopped its jobs, and reports those as failed."""
    from snakemake.shell import shell

    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        logging.disable()
        # Raised inside the logging queue, this can leave Snakemake's clean-up waiting for ever.
        signal.signal(signal.SIGALRM, interrupt)
        signal.alarm(_CLEAN_UP_SECONDS)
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
            parser, arguments = parse_args(flags)
    except SystemExit as stop:
        if not stop.code:
            raise
        reason = re.split("[Ee]rror: ", printed.getvalue())[-1].strip().rstrip(".")
        raise InputError(f"censusgrid run: {reason}. See `snakemake --help` for flags.") from None
    return parser, arguments


def _choose_logger(arguments: Namespace) -> None:
    """The brief one, unless the user wants Snakemake's own account."""
    own = arguments.dryrun, arguments.verbose, arguments.logger, arguments.lint
    if not any(own) and arguments.quiet is None:
        arguments.logger = ["censusgrid"]
        # On a full disk, each line for Snakemake's log file would add a traceback.
        logging.raiseExceptions = False
        whole = not (arguments.until or arguments.omit_from)
        targets = set(arguments.targets or ["all"])
        arguments.logger_censusgrid_summary = whole and bool(targets & _TARGETS_WITH_SUMMARY)


def _profile(name: str) -> str:
    """A shipped profile goes by its name, unless the user has a folder of that name."""
    folder = shipped("profiles") / name
    return str(folder) if folder.is_dir() and not Path(name).exists() else name
