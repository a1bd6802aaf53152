"""Writes that leave either a whole file or none."""

import glob
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def scratch_beside(path: str | Path, label: str) -> Iterator[Path]:
    """A hidden path on the disk of `path`, removed afterwards or by the next attempt."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name}.{label}-"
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
        draft.replace(path)


def save(value: object, path: str | Path) -> None:
    """Hand a small object from one job to the next. Results are never stored this way."""
    with replacing(path) as draft:
        draft.write_bytes(pickle.dumps(value))


def load(path: str | Path) -> Any:
    return pickle.loads(Path(path).read_bytes())
