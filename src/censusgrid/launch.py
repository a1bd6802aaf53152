"""Start the shipped workflow in a study's folder."""

import fcntl
import gc
import os
from pathlib import Path

from censusgrid.errors import InputError
from censusgrid.workflow.paths import shipped

# With these, the user wants Snakemake's own account.
_VERBOSE_FLAGS = {"-n", "--dry-run", "--dryrun", "--verbose", "--logger", "--lint", "-q", "--quiet"}
# On a cluster, `--cores all` would cap the whole run at the cores of the login node.
_CORE_FLAGS = {"--cores", "-j", "--jobs", "--profile", "-e", "--executor"}


def launch(config: Path | None, folder: Path, flags: list[str]) -> None:
    """Run Snakemake in this process, which it ends."""
    # Imports make no garbage worth collecting, and looking for it is a fifth of the start-up.
    gc.disable()
    from snakemake.cli import main as snakemake

    gc.freeze()
    gc.enable()

    flags = [
        _profile(flag) if before == "--profile" else flag
        for before, flag in zip(["", *flags], flags, strict=False)
    ]
    flags += ["--snakefile", str(shipped("workflow") / "Snakefile")]
    flags += ["--workflow-profile", str(shipped("profiles") / "default")]
    flags += ["--directory", str(folder.absolute()), "--nolock"]
    if config is not None:
        from censusgrid.config.documents import read_settings

        # Snakemake reads the file too, but reports its faults as tracebacks.
        read_settings(config)
        flags += ["--configfile", str(config.absolute())]
    given = {flag.partition("=")[0].rstrip("0123456789") for flag in flags}
    if not _CORE_FLAGS & given:
        flags += ["--cores", "all"]
    if not _VERBOSE_FLAGS & given:
        flags += ["--logger", "censusgrid"]
    # Jobs run in the study's folder, but the user means a path from this one.
    for name in ("CENSUSGRID_CACHE", "CENSUSGRID_MIRROR"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())
    _lock(folder)
    snakemake(flags)


def _profile(name: str) -> str:
    """A shipped profile goes by its name, unless the user has a folder of that name."""
    folder = shipped("profiles") / name
    return str(folder) if folder.is_dir() and not Path(name).exists() else name


def _lock(folder: Path) -> None:
    """Unlike Snakemake's own lock, this one ends with the process, however that ends."""
    try:
        (folder / ".snakemake").mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / ".snakemake" / "censusgrid.lock", os.O_RDWR | os.O_CREAT)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"Another run is using {folder.absolute()}. Wait for it to end.") from None
