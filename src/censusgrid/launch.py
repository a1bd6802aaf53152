"""Start the shipped workflow in a study's folder."""

import fcntl
import os
import sys
from pathlib import Path
from typing import NoReturn

from censusgrid.errors import InputError
from censusgrid.workflow.paths import shipped

# With these, the user wants Snakemake's own account.
_VERBOSE_FLAGS = {"-n", "--dry-run", "--dryrun", "--verbose", "--logger", "--lint", "-q", "--quiet"}


def launch(config: Path | None, folder: Path, flags: list[str]) -> NoReturn:
    """Replace this process by Snakemake."""
    flags = [
        _profile(flag) if before == "--profile" else flag
        for before, flag in zip(["", *flags], flags, strict=False)
    ]
    flags += ["--snakefile", str(shipped("workflow") / "Snakefile")]
    flags += ["--workflow-profile", _profile("default", only_shipped=True)]
    flags += ["--directory", str(folder.absolute()), "--nolock"]
    if config is not None:
        from censusgrid.config.loading import read_settings

        # Snakemake reads the file too, but reports its faults as tracebacks.
        read_settings(config)
        flags += ["--configfile", str(config.absolute())]
    if not _VERBOSE_FLAGS.intersection(flags):
        flags += ["--logger", "censusgrid"]
    _lock(folder)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *flags])


def _profile(name: str, only_shipped: bool = False) -> str:
    folder = shipped("profiles") / name
    return str(folder) if only_shipped or (folder.is_dir() and not Path(name).exists()) else name


def _lock(folder: Path) -> None:
    """Unlike Snakemake's own lock, this one ends with the process, however that ends."""
    try:
        (folder / ".snakemake").mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / ".snakemake" / "censusgrid.lock", os.O_RDWR | os.O_CREAT)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
    os.set_inheritable(descriptor, True)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"Another run is using {folder.absolute()}. Wait for it to end.") from None
