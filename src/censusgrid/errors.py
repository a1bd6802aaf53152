"""Errors whose message is meant for the user."""

import errno
import os
from collections.abc import Iterable

NO_SPACE_CODES = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
NO_SPACE = (
    "The disk is full, or a quota is used up. Free some space in the run's folder, the cache or "
    "TMPDIR, and the same command carries on from here."
)


class InputError(Exception):
    """A file or setting cannot be used. The message names it and says what to do."""


class ResultWarning(UserWarning):
    """A result was made, but something bears on how far it can be trusted."""


class Caution(str):
    """A note that is serious enough for the library to give it as a `ResultWarning` too."""


class BrokenPromiseError(Exception):
    """A result failed the workflow's own checks, which is a fault in censusgrid."""


class WriteError(OSError):
    """A library has left a file incomplete, and does not say why."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(errno.ENOSPC, "Could not write all of the file", os.fspath(path))


def lacks_space(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, comes from a full disk."""
    if error is None:
        return False
    return getattr(error, "errno", None) in NO_SPACE_CODES or lacks_space(error.__context__)


def listing(items: Iterable[object], limit: int = 10) -> str:
    """The first few items for a message, with a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
