"""Parallel work whose result does not depend on the number of threads."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from threadpoolctl import threadpool_limits

Key = TypeVar("Key")
Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")
_PROGRESS_SECONDS = 15


def serial_algebra() -> threadpool_limits:
    """BLAS rounds differently on different numbers of threads, so it gets one."""
    return threadpool_limits(1)


def in_order(work: Callable[[Key], Result], keys: Sequence[Key], threads: int) -> Iterator[Result]:
    """Like `map`, holding only a few results at a time. Long runs log their progress."""
    ahead, reported = threads + 1, time.monotonic()
    with serial_algebra(), ThreadPoolExecutor(threads) as pool:
        pending = deque(pool.submit(work, key) for key in keys[:ahead])
        for done in range(len(keys)):
            pending.extend(pool.submit(work, key) for key in keys[done + ahead : done + ahead + 1])
            yield pending.popleft().result()
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                logging.getLogger(__name__).info("%d %%", 100 * (done + 1) // len(keys))
                reported = time.monotonic()


@dataclass(frozen=True)
class Lazy(Generic[Key, Value]):
    """Work per key, not yet done: stream it to a file, or collect it in memory."""

    work: Callable[[Key], Value]
    keys: Sequence[Key]

    def then(self, step: Callable[[Value], Result]) -> "Lazy[Key, Result]":
        return Lazy(lambda key: step(self.work(key)), self.keys)

    def stream(self, threads: int = 1) -> Iterator[tuple[Key, Value]]:
        return zip(self.keys, in_order(self.work, self.keys, threads), strict=True)

    def collect(self, threads: int = 1) -> dict[Key, Value]:
        return dict(self.stream(threads))
