"""Writes that leave either a whole file or none."""

import errno
import glob
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DRAFT_PREFIX = ".unfinished."


@contextmanager
def scratch_beside(path: str | Path, label: str) -> Iterator[Path]:
    """A hidden path on the disk of `path`, removed afterwards or by the next attempt."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{DRAFT_PREFIX}{target.name.removeprefix(DRAFT_PREFIX)}.{label}-"
    for abandoned in target.parent.glob(f"{glob.escape(prefix)}*"):
        abandoned.unlink(missing_ok=True)
    scratch = target.with_name(f"{prefix}{os.getpid()}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once the block has succeeded."""
    with scratch_beside(path, "draft") as draft:
        yield draft
        put_in_place(draft, path)


@contextmanager
def adding_to(folder: Path, added: list[Path]) -> Iterator[Path]:
    """An empty draft whose files join the folder, and `added`, once the block has succeeded."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder.parent) as draft:
        yield Path(draft)
        for file in sorted(Path(draft).iterdir()):
            put_in_place(file, folder / file.name)
            added.append(folder / file.name)


def put_in_place(draft: Path, path: str | Path) -> None:
    """Synced first, or a power cut could leave the name on a file that lacks its content."""
    for written in [*draft.rglob("*"), draft] if draft.is_dir() else [draft]:
        _sync(written)
    _sync(draft.replace(path).parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def remove_drafts(folder: Path) -> None:
    """Those that killed jobs have left in or below the folder, but not in another run's."""
    for parent, folders, files in os.walk(folder):
        if ".snakemake" in folders:
            folders.clear()
            continue
        for draft in (Path(parent, name) for name in folders + files):
            if draft.name.startswith(DRAFT_PREFIX):
                (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)


def save(value: object, path: str | Path) -> None:
    """Hand a small object from one job to the next. Results are never stored this way."""
    with replacing(path) as draft:
        draft.write_bytes(pickle.dumps(value))


def load(path: str | Path) -> Any:
    return pickle.loads(Path(path).read_bytes())
