"""Errors whose message is meant for the user."""

from collections.abc import Iterable


class InputError(Exception):
    """A file or setting cannot be used. The message names it and says what to do."""


class BrokenPromiseError(Exception):
    """A result failed the workflow's own checks, which is a fault in censusgrid."""


def listing(items: Iterable[object], limit: int = 10) -> str:
    """The first few items for a message, with a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
